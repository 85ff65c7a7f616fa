{{/*
The stock scheduler scores nodes by their ordinary requests, so it would give one node every placed pod until its offer is gone.
A spread constraint has it count the pods on the nodes that it scores. Anti-affinity could count across namespaces,
but the scheduler then goes through all pods that have it for every pod that it places, services included.
*/}}
{{- define "gleaner.rewrite.spread.variables" -}}
# The scheduler weighs a spread as much as an owner's preference, and so could overrule that.
- name: ownerChoseNodes
  expression: |-
    object.spec.?topologySpreadConstraints.orValue([]).exists(c, c.topologyKey == 'kubernetes.io/hostname') ||
    object.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.hasValue() ||
    object.spec.?affinity.?podAffinity.?preferredDuringSchedulingIgnoredDuringExecution.hasValue()
{{- end }}

{{- define "gleaner.rewrite.spread.patches" -}}
// Prefer the node with the fewest best-effort pods of this namespace.
(variables.ownerChoseNodes ? [] :
  (has(object.spec.topologySpreadConstraints) ? [] : [JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints', value: []}]) +
  [JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints/-', value: {
    'topologyKey': dyn('kubernetes.io/hostname'),
    'maxSkew': dyn(1),
    'whenUnsatisfiable': dyn('ScheduleAnyway'),
    'labelSelector': dyn({'matchLabels': {'hyperpilot.io/wclass': object.metadata.labels['hyperpilot.io/wclass']}})
  }}])
{{- end }}
