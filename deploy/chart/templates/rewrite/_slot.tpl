{{/* Asks for one of the pod slots that a node's agent offers. */}}
{{- define "gleaner.rewrite.slot.variables" -}}
- name: hasSlot
  expression: variables.limits.exists(list, 'gleaner.dev/batch-pods' in list)
{{- end }}

{{- define "gleaner.rewrite.slot.patches" -}}
// Ask for a pod slot.
(variables.hasSlot ? [] : [
  JSONPatch{op: 'add', path: '/spec/containers/0/resources/requests/gleaner.dev~1batch-pods', value: '1'},
  JSONPatch{op: 'add', path: '/spec/containers/0/resources/limits/gleaner.dev~1batch-pods', value: '1'}
])
{{- end }}
