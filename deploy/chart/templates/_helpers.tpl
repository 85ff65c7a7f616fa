{{- define "gleaner.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* An object's labels. It takes a list: the root and, if the object has any, its own labels. */}}
{{- define "gleaner.labels" -}}
{{- $labels := dict -}}
{{- range concat (list (first .).Values.commonLabels) (rest .) (list (dict "app.kubernetes.io/name" "gleaner")) -}}
{{- range $key, $value := . }}{{ $_ := set $labels $key $value }}{{ end -}}
{{- end -}}
{{ toYaml $labels }}
{{- end -}}

{{/* Has Argo CD make the policy before the permission that it confines, and remove it after. */}}
{{- define "gleaner.policyOrder" -}}
annotations:
  argocd.argoproj.io/sync-wave: "-1"
  argocd.argoproj.io/sync-options: PruneLast=true
{{- end -}}

{{/*
The API server wants just one of maxSurge and maxUnavailable above 0. Their defaults are here and not in
values.yaml, where Helm would merge them into what the user gives.
*/}}
{{- define "gleaner.updateStrategy" -}}
{{- $given := .Values.updateStrategy | default dict -}}
type: {{ $given.type | default "RollingUpdate" }}
{{- if ne ($given.type | default "") "OnDelete" }}
{{- $rolling := $given.rollingUpdate | default dict }}
{{- $surges := regexMatch "[1-9]" (toJson $rolling.maxSurge) }}
{{- $stopsFirst := regexMatch "[1-9]" (toJson $rolling.maxUnavailable) }}
{{- $surgeGiven := not (kindIs "invalid" $rolling.maxSurge) }}
{{- $unavailableGiven := not (kindIs "invalid" $rolling.maxUnavailable) }}
{{- if and $surgeGiven $unavailableGiven (eq $surges $stopsFirst) }}
{{- fail "just one of updateStrategy.rollingUpdate.maxSurge and maxUnavailable must be above 0: give only that one" }}
{{- end }}
rollingUpdate:
  {{- if or $surges (and $unavailableGiven (not $stopsFirst)) }}
  maxSurge: {{ $rolling.maxSurge | default "10%" | toYaml }}
  maxUnavailable: 0
  {{- else }}
  # The new agent takes the old one's place. Beside it, on a full node, it would preempt a service.
  maxSurge: 0
  maxUnavailable: {{ ternary $rolling.maxUnavailable (ternary 1 "10%" $surgeGiven) $stopsFirst | toYaml }}
  {{- end }}
{{- end }}
{{- end -}}

{{/* Each of these two is "true" or empty. The read-only profile overrides the value. */}}
{{- define "gleaner.nodeWrites" -}}
{{ if and .Values.nodeWrites (ne .Values.profile "read-only") }}true{{ end }}
{{- end -}}

{{- define "gleaner.events" -}}
{{ if and .Values.events (ne .Values.profile "read-only") }}true{{ end }}
{{- end -}}

{{/* `helm upgrade --reuse-values` brings no value that the installed chart lacked. */}}
{{- define "gleaner.places" -}}
{{ if (.Values.placement).enabled }}true{{ end }}
{{- end -}}

{{- define "gleaner.openShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end -}}

{{/* The version at which the cluster serves MutatingAdmissionPolicy, or nothing. That of 1.32 cannot compile the rewrite. */}}
{{- define "gleaner.rewriteVersion" -}}
{{- $served := "" -}}
{{- range list "v1alpha1" "v1beta1" "v1" -}}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $served = . }}{{ end -}}
{{- end -}}
{{ if semverCompare ">=1.33.0-0" .Capabilities.KubeVersion.Version }}{{ $served }}{{ end }}
{{- end -}}

{{/* "true" if placement is on, and the cluster can do it by policy. */}}
{{- define "gleaner.rewrites" -}}
{{ if and (include "gleaner.places" .) (include "gleaner.rewriteVersion" .) }}true{{ end }}
{{- end -}}

{{- define "gleaner.noRewrite" -}}
This cluster serves no MutatingAdmissionPolicy, so NO POD IS REWRITTEN. The nodes do offer batch CPU and memory:
docs/placement.md shows how to ask for them by hand, and how to switch the policy on before Kubernetes 1.36.
`helm template` cannot ask: give it --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy.
{{- end -}}

{{/* The config file, with what the agent has no permission for switched off. */}}
{{- define "gleaner.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if eq .Values.profile "read-only" }}{{ $_ := set $config "mode" "observe" }}{{ end -}}
{{- if not (include "gleaner.nodeWrites" .) }}{{ $_ := mergeOverwrite $config (dict "cluster" (dict "nodeLabel" false)) }}{{ end -}}
{{- if not (include "gleaner.events" .) }}{{ $_ := mergeOverwrite $config (dict "cluster" (dict "events" false)) }}{{ end -}}
{{- if include "gleaner.places" . }}{{ $_ := mergeOverwrite $config (dict "cluster" (dict "batchCPU" true "batchMemory" true)) }}{{ end -}}
{{- if .Values.promql.tokenSecret.name }}{{ $_ := mergeOverwrite $config (dict "promql" (dict "tokenFile" "/etc/gleaner/promql/token")) }}{{ end -}}
mode: {{ $config.mode | default "enforce" }}
{{- /* Helm reads an unquoted off as false. */}}
{{- with omit $config "mode" }}
{{ toYaml . | replace "maxPressure: false" "maxPressure: off" }}
{{- end }}
{{- end -}}

{{/* Where a pod may run, and how it gets its image there. */}}
{{- define "gleaner.placement" -}}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end -}}
