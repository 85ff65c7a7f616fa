# InfluxDB and Grafana, with Gleaner's dashboards. See docs/dashboards.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gleaner-monitoring
resources:
  - namespace.yaml
  - influxdb.yaml
  - grafana.yaml
configMapGenerator:
  - name: grafana-datasources
    files: [provisioning/datasources.yaml]
  - name: grafana-providers
    files: [provisioning/providers.yaml]
  - name: grafana-dashboards
    files:
      - dashboards/gleaner-fleet-influxdb.json
      - dashboards/gleaner-node-influxdb.json
