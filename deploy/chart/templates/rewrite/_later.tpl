{{/* What later.yaml needs to find the webhooks and policies that come after the rewrite. */}}

{{- define "gleaner.rewrite.laterKinds" -}}
ValidatingAdmissionPolicy ValidatingWebhookConfiguration MutatingWebhookConfiguration
{{- end }}

{{/*
The parts of "params" that may object to a BestEffort pod, each with its selectors. It takes the kind.
What a webhook does cannot be read, so each one counts. A policy counts if it names what _qos.tpl changes.
The match condition not-placed is the exemption that docs/rewrite.md gives.
*/}}
{{- define "gleaner.rewrite.laterHooks" -}}
{{- $rules := "rules" -}}
{{- if eq . "ValidatingAdmissionPolicy" -}}
{{- $rules = "resourceRules" -}}
[dyn(params).spec].map(spec,
  !spec.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed') &&
  (spec.?validations.orValue([]) + spec.?variables.orValue([])).exists(part, part.expression.matches('initContainers|qosClass|spec.{1,3}resources')),
  spec.matchConstraints)
{{- else -}}
dyn(params).?webhooks.orValue([]).filter(hook,
  {{- if eq . "MutatingWebhookConfiguration" }}
  hook.?reinvocationPolicy.orValue('') == 'IfNeeded' &&
  {{- end }}
  !hook.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed'))
{{- end }}
.filter(hook, hook.?{{ $rules }}.orValue([]).exists(rule,
  rule.operations.exists(operation, operation in ['CREATE', '*']) &&
  rule.apiGroups.exists(group, group in ['', '*']) &&
  rule.resources.exists(resource, resource in ['pods', 'pods/*', '*', '*/*'])))
{{- end }}

{{/* Whether a label selector matches. It takes a list of two expressions: the selector and the labels. */}}
{{- define "gleaner.rewrite.selects" -}}
{{ first . }}.?matchLabels.orValue({}).all(key, value, key in {{ last . }} && {{ last . }}[key] == value) &&
{{ first . }}.?matchExpressions.orValue([]).all(e,
  (e.key in {{ last . }} && (!has(e.values) || {{ last . }}[e.key] in e.values)) == (e.operator in ['In', 'Exists']))
{{- end }}
