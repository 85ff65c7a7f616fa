{{/* The value is below every service's, and below the cutoff of -10 under which Cluster Autoscaler buys no node for a pod. */}}
{{- define "gleaner.rewrite.priority" }}-1000000{{ end }}

{{/*
Gives the pod the class of priorityclass.yaml. In each pass Kubernetes looks a pod's class up before it runs
the policies. It never sees a class that is set in the last pass, so a missing class refuses no pod.
*/}}
{{- define "gleaner.rewrite.priority.variables" -}}
- name: ownClass
  expression: object.spec.?priorityClassName.orValue('')
- name: ownPriority
  expression: object.spec.?priority.orValue(0)
# A pod keeps its own class if that is lower still, or if a quota would count it differently in Gleaner's.
- name: getsClass
  expression: |-
    variables.ownPriority >= {{ include "gleaner.rewrite.priority" . }} &&
    !({{ include "gleaner.rewrite.classNote" "variables.ownClass" }} in variables.notes)
# Only a copy of a rewritten pod keeps the annotations that it comes with.
- name: priorityIsRecorded
  expression: |-
    variables.ownClass == 'gleaner-best-effort' && variables.hasSlot && size(variables.oldEntries) > 0 &&
    'gleaner.dev/original-priority' in object.metadata.annotations
{{- end }}

{{- define "gleaner.rewrite.priority.patches" -}}
// Lower the priority, and record the owner's.
(variables.priorityIsRecorded ? [] : [
  JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-priority', value: string(variables.ownPriority)},
  JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-priority-class', value: variables.ownClass}
]) +
(!variables.getsClass ? [] : [
  JSONPatch{op: 'add', path: '/spec/priorityClassName', value: 'gleaner-best-effort'},
  JSONPatch{op: 'add', path: '/spec/priority', value: {{ include "gleaner.rewrite.priority" . }}},
  JSONPatch{op: 'add', path: '/spec/preemptionPolicy', value: 'Never'}
])
{{- end }}
