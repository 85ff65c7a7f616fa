{{- define "gleaner.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* Each of these two is "true" or empty. The read-only profile overrides the value. */}}
{{- define "gleaner.nodeWrites" -}}
{{ if and .Values.nodeWrites (ne .Values.profile "read-only") }}true{{ end }}
{{- end -}}

{{- define "gleaner.events" -}}
{{ if and .Values.events (ne .Values.profile "read-only") }}true{{ end }}
{{- end -}}

{{- define "gleaner.openShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end -}}

{{/* The config file, with what the agent has no permission for switched off. */}}
{{- define "gleaner.config" -}}
{{- $config := deepCopy .Values.config -}}
{{- if eq .Values.profile "read-only" }}{{ $_ := set $config "mode" "observe" }}{{ end -}}
{{- if not (include "gleaner.nodeWrites" .) }}{{ $_ := mergeOverwrite $config (dict "cluster" (dict "nodeLabel" false)) }}{{ end -}}
{{- if not (include "gleaner.events" .) }}{{ $_ := mergeOverwrite $config (dict "cluster" (dict "events" false)) }}{{ end -}}
{{- if .Values.promql.tokenSecret.name }}{{ $_ := mergeOverwrite $config (dict "promql" (dict "tokenFile" "/etc/gleaner/promql/token")) }}{{ end -}}
mode: {{ $config.mode | default "enforce" }}
{{- /* Helm reads an unquoted off as false. */}}
{{ toYaml (omit $config "mode") | replace "maxPressure: false" "maxPressure: off" }}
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
