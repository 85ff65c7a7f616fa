apiVersion: v1
kind: ConfigMap
metadata:
  name: gleaner
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
data:
  # Agents reload this when the kubelet passes a change on, in about a minute.
  config.yaml: |
    # docs/reference/config.md has every key. A key that is missing here has its default.
    # `gleaner config check --configmap {{ .Release.Namespace }}/gleaner` prints them all.
    # eviction.namespaces also needs a Role in each namespace, which the Helm chart makes.
    {{- include "gleaner.config" . | nindent 4 }}
