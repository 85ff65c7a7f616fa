# InfluxDB and Grafana, with Gleaner's dashboards. See docs/dashboards.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gleaner-monitoring
resources:
  - namespace.yaml
  - influxdb.yaml
  - grafana.yaml
  - ../chart/monitoring
configMapGenerator:
  - name: grafana-datasources
    files: [provisioning/datasources.yaml]
  - name: grafana-providers
    files: [provisioning/providers.yaml]
