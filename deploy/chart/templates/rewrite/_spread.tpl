{{/*
The stock scheduler scores nodes by their ordinary requests, so it would give one node every placed pod until its offer is gone.
A spread constraint has it count the pods on the nodes that it scores. Anti-affinity could count across namespaces,
but the scheduler then goes through all pods that have it for every pod that it places, services included.
*/}}
{{- define "gleaner.rewrite.spread.variables" -}}
# Such an owner has said how pods are to share nodes.
- name: ownerChoseNodes
  expression: |-
    object.spec.?topologySpreadConstraints.orValue([]).exists(c, c.topologyKey == 'kubernetes.io/hostname') ||
    object.spec.?affinity.?podAffinity.?preferredDuringSchedulingIgnoredDuringExecution.hasValue()
# The scheduler weighs a spread as much as an owner's preference for some nodes. A larger skew weakens it, so that it
# chooses only among those. At 20, a pod on a node still costs it about as much as a seventh of it being requested.
- name: maxSkew
  expression: |-
    object.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.hasValue() ? 20 : 1
{{- end }}

{{- define "gleaner.rewrite.spread.patches" -}}
// Prefer the node with the fewest best-effort pods of this namespace.
(variables.ownerChoseNodes ? [] :
  (has(object.spec.topologySpreadConstraints) ? [] : [JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints', value: []}]) +
  [JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints/-', value: {
    'topologyKey': dyn('kubernetes.io/hostname'),
    'maxSkew': dyn(variables.maxSkew),
    'whenUnsatisfiable': dyn('ScheduleAnyway'),
    'labelSelector': dyn({'matchLabels': {'hyperpilot.io/wclass': object.metadata.labels['hyperpilot.io/wclass']}})
  }}])
{{- end }}
