{{/*
A policy can read only one kind of object beside the pod, and policies run in no fixed order.
So limitranges.yaml, quotas.yaml and later.yaml leave notes in the first pass, and the rewrite reads them in the second.

A note is the name of a label, after the prefix rewrite.gleaner.dev/. No stored pod has one.
Notes are not annotations, because some webhooks replace all of those.
*/}}
{{- define "gleaner.rewrite.notes.variables" -}}
- name: notes
  expression: object.metadata.labels.map(key, key.startsWith('rewrite.gleaner.dev/'), key.split('/')[1])
- name: secondPass
  expression: |-
    'begun' in variables.notes
{{- end }}

{{- define "gleaner.rewrite.notes.patches" -}}
(variables.secondPass ?
  variables.notes.map(note, JSONPatch{op: 'remove', path: '/metadata/labels/rewrite.gleaner.dev~1' + note}) :
  [JSONPatch{op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1begun', value: ''}])
{{- end }}

{{/* The mutation of a policy that leaves the notes in its variable "notes". */}}
{{- define "gleaner.rewrite.leaveNotes" -}}
mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        variables.notes.map(note, JSONPatch{op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1' + note, value: ''})
{{- end }}

{{/* The quantities, as strings, of the notes that begin with a prefix. */}}
{{- define "gleaner.rewrite.noted" -}}
variables.notes.map(note, note.startsWith('{{ . }}.'), note.substring(size('{{ . }}.')))
{{- end }}

{{/* The note for a priority class that a quota counts. It takes an expression, and gives a valid label whatever the name. */}}
{{- define "gleaner.rewrite.classNote" -}}
'quota.class.' + {{ . }}.find('^[-a-z0-9.]{0,40}') + '.counts'
{{- end }}
