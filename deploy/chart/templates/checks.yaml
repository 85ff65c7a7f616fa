{{- /* Refuses values that fit the schema, but not each other or the cluster. It renders nothing. */}}
{{- if eq (toString .Values.enabled) "false" }}
{{- fail "enabled=false works only as the condition of a parent chart's dependency: add that condition to its Chart.yaml" }}
{{- end }}
{{- with .Values.config.promql }}
{{- $given := list (trim (.url | default "")) (trim (.query | default "")) (regexFind "[1-9]" (.target | default "")) }}
{{- if has (len (compact $given)) (list 1 2) }}
{{- fail "config.promql.url, config.promql.query and config.promql.target go together: set all three, or none" }}
{{- end }}
{{- end }}
{{- $nodeWrites := include "gleaner.nodeWrites" . }}
{{- $offers := .Values.config.cluster | default dict }}
{{- $protectsMemory := ne (toString (.Values.config.memory).protect) "false" }}
{{- if and $nodeWrites (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail (printf "nodeWrites needs the ValidatingAdmissionPolicy of Kubernetes 1.30, and this is %s: set nodeWrites=false" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if and (include "gleaner.places" .) (not (and $nodeWrites $protectsMemory)) }}
{{- fail "placement.enabled needs nodeWrites, config.memory.protect and a profile other than read-only. Without them no node offers anything, and placed pods would stay Pending: change those, or turn placement off" }}
{{- end }}
{{- range list "batchCPU" "batchMemory" }}
{{- if and (get $offers .) (not $nodeWrites) }}
{{- fail (printf "config.cluster.%s needs nodeWrites and a profile other than read-only, because the agent writes its offer to the Node: change those, or turn the offer off" .) }}
{{- end }}
{{- end }}
{{- if and $offers.batchMemory (not $protectsMemory) }}
{{- fail "config.cluster.batchMemory needs config.memory.protect, or nothing would take the memory back for a service: turn the offer off, or the protection on" }}
{{- end }}
{{- if and (eq .Values.profile "read-only") (.Values.config.eviction).namespaces }}
{{- fail "the profile read-only evicts nothing: empty config.eviction.namespaces, or choose another profile" }}
{{- end }}

{{- /* An agent cannot clean its Node once the profile read-only has taken that permission. */}}
{{- with lookup "apps/v1" "DaemonSet" .Release.Namespace "gleaner" }}
{{- $running := dig "metadata" "annotations" "gleaner.dev/profile" "full" . }}
{{- if and (eq $.Values.profile "read-only") (ne $running "read-only") }}
{{- fail (printf "the profile read-only cannot release what %s holds back, so the agents that run must do that. First run: kubectl -n %s delete daemonset gleaner --cascade=foreground" $running $.Release.Namespace) }}
{{- end }}
{{- end }}
