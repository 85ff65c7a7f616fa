# Gives deploy/monitoring the dashboards. They are kept here because a chart can read no file outside itself.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: grafana-dashboards
    files:
      - dashboards/gleaner-fleet-influxdb.json
      - dashboards/gleaner-node-influxdb.json
