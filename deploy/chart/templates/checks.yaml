{{- /* Refuses values that fit the schema, but not each other or the cluster. It renders nothing. */}}
{{- $nodeWrites := include "gleaner.nodeWrites" . }}
{{- if and $nodeWrites (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail (printf "nodeWrites needs the ValidatingAdmissionPolicy of Kubernetes 1.30, and this is %s: set nodeWrites=false" .Capabilities.KubeVersion.Version) }}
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

{{- /* An agent leaves pods held back for its successor, which needs the same access to release them. */}}
{{- $access := dict "read-only" 0 "no-socket" 1 "full" 2 }}
{{- with lookup "apps/v1" "DaemonSet" .Release.Namespace "gleaner" }}
{{- $running := dig "metadata" "annotations" "gleaner.dev/profile" "full" . }}
{{- if lt (get $access $.Values.profile | int) (get $access $running | int) }}
{{- fail (printf "the profile %s cannot release what %s holds back. First run: kubectl -n %s delete daemonset gleaner --cascade=foreground" $.Values.profile $running $.Release.Namespace) }}
{{- end }}
{{- end }}
