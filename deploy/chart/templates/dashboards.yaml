{{- if (.Values.dashboards).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: gleaner-dashboards
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "gleaner.labels" (list $ (dict "grafana_dashboard" "1") .Values.dashboards.labels) | nindent 4 }}
data:
  {{- /* Without their indentation, since kubectl apply copies the object into an annotation of at most 256 KiB. */}}
  {{- range $path, $_ := .Files.Glob "monitoring/dashboards/*.json" }}
  {{ base $path }}: |
    {{ $.Files.Get $path | mustFromJson | toRawJson }}
  {{- end }}
{{- end }}
