{{- if include "gleaner.places" . }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gleaner-best-effort
  labels:
    {{- include "gleaner.labels" (list .) | nindent 4 }}
value: {{ include "gleaner.rewrite.priority" . }}
preemptionPolicy: Never
description: Pods that Gleaner places on what services leave over. They give way to every other pod.
{{- end }}
