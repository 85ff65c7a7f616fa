{{- if include "gleaner.places" . }}
# The value is below every service's, and below the cutoff of -10 under which Cluster Autoscaler buys no node for a pod.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gleaner-best-effort
  labels:
    {{- include "gleaner.labels" (list .) | nindent 4 }}
value: -1000000
preemptionPolicy: Never
description: Pods that Gleaner places on what services leave over. They give way to every other pod.
{{- end }}
