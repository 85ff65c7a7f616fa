{{- /* Refuses values that fit the schema, but not each other or the cluster. It renders nothing. */}}
{{- if eq (toString .Values.enabled) "false" }}
{{- fail "enabled=false works only as the condition of a parent chart's dependency: add that condition to its Chart.yaml" }}
{{- end }}
{{- include "gleaner.checkRanges" .Values.config }}
{{- $nodeWrites := include "gleaner.nodeWrites" . }}
{{- if and $nodeWrites (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail (printf "nodeWrites needs the ValidatingAdmissionPolicy of Kubernetes 1.30, and this is %s: set nodeWrites=false" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if and (include "gleaner.places" .) (not (and $nodeWrites (dig "memory" "protect" true .Values.config))) }}
{{- fail "placement.enabled needs nodeWrites, config.memory.protect and a profile other than read-only: without offers, rewritten pods would wait for ever" }}
{{- end }}
{{- range list "batchCPU" "batchMemory" }}
{{- if and (dig "cluster" . false $.Values.config) (not $nodeWrites) }}
{{- fail (printf "config.cluster.%s needs nodeWrites, and a profile other than read-only" .) }}
{{- end }}
{{- end }}
{{- if and (dig "cluster" "batchMemory" false .Values.config) (not (dig "memory" "protect" true .Values.config)) }}
{{- fail "config.cluster.batchMemory needs config.memory.protect" }}
{{- end }}
{{- if and (eq .Values.profile "read-only") (dig "eviction" "namespaces" list .Values.config) }}
{{- fail "the profile read-only evicts nothing: empty config.eviction.namespaces, or choose another profile" }}
{{- end }}

{{- /*
An agent that is told its profile releases its pods for a successor with less access. An older one does not, and
none can clean its Node once read-only has taken that permission.
*/}}
{{- $access := dict "read-only" 0 "no-socket" 1 "full" 2 }}
{{- with lookup "apps/v1" "DaemonSet" .Release.Namespace "gleaner" }}
{{- $running := dig "metadata" "annotations" "gleaner.dev/profile" "full" . }}
{{- if and (lt (get $access $.Values.profile | int) (get $access $running | int)) (or (eq $.Values.profile "read-only") (not (contains "GLEANER_PROFILE" (toJson .spec.template)))) }}
{{- fail (printf "the profile %s cannot release what %s holds back. First run: kubectl -n %s delete daemonset gleaner --cascade=foreground" $.Values.profile $running $.Release.Namespace) }}
{{- end }}
{{- end }}
