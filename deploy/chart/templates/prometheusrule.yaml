{{- if (.Values.prometheusRule).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gleaner
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "gleaner.labels" (list $ .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
