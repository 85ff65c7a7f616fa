{{/* Moves the requests for CPU and memory to the batch resources. Each list has an amount for each container. */}}
{{- define "gleaner.rewrite.requests.variables" -}}
{{- $defaults := dict "cpu" "100" "memory" "128 * 1024 * 1024" -}}
- name: hasPodLevel
  expression: size(variables.podRequests) + size(variables.podLimits) > 0
{{- range $r := list "cpu" "memory" }}
{{- $amountOfQ := include "gleaner.rewrite.amount" (list $r "q") }}
- name: {{ $r }}Requested
  expression: |-
    variables.requests.map(list, has(list.{{ $r }}) ? {{ include "gleaner.rewrite.amount" (list $r (print "list." $r)) }} : 0)
- name: {{ $r }}PodRequested
  expression: {{ include "gleaner.rewrite.amount" (list $r (printf "variables.podAsks.?%s.orValue('0')" $r)) }}
# These containers ask for batch {{ $r }} already, by hand or in a copy of a rewritten pod. They keep what they have.
- name: {{ $r }}Given
  expression: variables.indexes.filter(i, 'gleaner.dev/batch-{{ $r }}' in variables.limits[i])
# What the pod asks for beyond its containers, or else the default, goes to the first container.
- name: {{ $r }}Extra
  expression: |-
    size(variables.{{ $r }}Given) > 0 ? 0 :
    variables.{{ $r }}PodRequested > 0 ? variables.{{ $r }}PodRequested - variables.lasting.map(i, variables.{{ $r }}Requested[i]).sum() :
    variables.{{ $r }}Requested.max() > 0 ? 0 :
    {{ get $defaults $r }}
- name: {{ $r }}Batch
  expression: |-
    variables.{{ $r }}Requested.transformList(i, amount, i == 0 && variables.{{ $r }}Extra > 0 ? amount + variables.{{ $r }}Extra : amount)
- name: {{ $r }}Moved
  expression: variables.indexes.filter(i, variables.{{ $r }}Batch[i] > 0 && !(i in variables.{{ $r }}Given))
# A LimitRange with a minimum or a ratio refuses a request of 0.
- name: {{ $r }}Bounded
  expression: variables.notes.exists(note, note.contains('.min.{{ $r }}.') || note.contains('.maxLimitRequestRatio.{{ $r }}.'))
# The least request that the LimitRanges take. It is never above the owner's, so they still refuse one that is too low.
- name: {{ $r }}Least
  expression: |-
    variables.{{ $r }}Written.transformList(i, written, !variables.{{ $r }}Bounded ? 0 : [written, (
      {{ include "gleaner.rewrite.noted" (print "Container.min." $r) }}.map(q, {{ $amountOfQ }}) +
      {{ include "gleaner.rewrite.noted" (print "Pod.min." $r) }}.map(q, {{ $amountOfQ }}) +
      {{ include "gleaner.rewrite.noted" (print "Pod.maxLimitRequestRatio." $r) }}.map(ratio, written) +
      {{ include "gleaner.rewrite.noted" (print "Container.maxLimitRequestRatio." $r) }}.map(ratio,
        int(double({{ include "gleaner.rewrite.amount" (list $r (printf "variables.limits[i].?%s.orValue('0')" $r)) }}) / quantity(ratio).asApproximateFloat()) + 1)
    ).max()].min())
# The requests that are left after the move.
- name: {{ $r }}Left
  expression: |-
    variables.{{ $r }}Least.transformList(i, least, i in variables.{{ $r }}Moved ? least : [least, variables.{{ $r }}Requested[i]].max())
- name: {{ $r }}PodLeft
  expression: |-
    variables.{{ $r }}Bounded || size(variables.{{ $r }}Given) > 0 ? variables.{{ $r }}PodRequested : 0
# A request that is missing stays so where a LimitRange or a quota may refuse the pod for that.
- name: {{ $r }}StaysMissing
  expression: variables.{{ $r }}Bounded || 'quota.demands.{{ $r }}' in variables.notes && !variables.hasPodLevel
{{- end }}
# Without requests and limits a pod is of the BestEffort QoS class. Where a quota counts by that class,
# a request of one byte keeps the pod in the class that it had.
- name: keepsAByte
  expression: |-
    'quota.qos' in variables.notes && variables.record.matches('":"[1-9]') &&
    variables.memoryLeft.max() == 0 && variables.memoryPodLeft == 0
# Where a pod has pod-level requests, they decide its class.
- name: podKeepsAByte
  expression: variables.keepsAByte && size(variables.podRequests) > 0 && variables.cpuPodRequested + variables.memoryPodRequested > 0
{{- end }}

{{- define "gleaner.rewrite.requests.patches" -}}
// Move the requests. One that is missing would default to the limit, so they are lowered and not removed.
variables.indexes.map(i, size(variables.requests[i]) == 0, JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests', value: {}}) +
variables.indexes.map(i, size(variables.limits[i]) == 0, JSONPatch{op: 'add', path: variables.paths[i] + '/resources/limits', value: {}}) +
{{- range $r := list "cpu" "memory" }}
{{- range $list := list "requests" "limits" }}
variables.{{ $r }}Moved.map(i, JSONPatch{
  op: 'add', path: variables.paths[i] + '/resources/{{ $list }}/gleaner.dev~1batch-{{ $r }}',
  value: {{ if eq $r "cpu" }}string(variables.cpuBatch[i]){{ else }}{{ include "gleaner.rewrite.bytes" "variables.memoryBatch[i]" }}{{ end }}
}) +
{{- end }}
variables.{{ $r }}Left.transformList(i, left,
  left != variables.{{ $r }}Requested[i] || i in variables.{{ $r }}Moved && !variables.{{ $r }}StaysMissing,
  JSONPatch{
    op: 'add', path: variables.paths[i] + '/resources/requests/{{ $r }}',
    value: {{ if eq $r "cpu" }}string(left) + 'm'{{ else }}{{ include "gleaner.rewrite.bytes" "left" }}{{ end }}
  }) +
(has(variables.podRequests.{{ $r }}) && variables.{{ $r }}PodLeft == 0 ? [JSONPatch{op: 'add', path: '/spec/resources/requests/{{ $r }}', value: '0'}] : []) +
{{- end }}
(variables.keepsAByte ? [JSONPatch{op: 'add', path: '/spec/containers/0/resources/requests/memory', value: '1'}] : []) +
(variables.podKeepsAByte ? [JSONPatch{op: 'add', path: '/spec/resources/requests/memory', value: '1'}] : [])
{{- end }}

{{/* An amount of memory as a quantity, in Mi where that is exact. It takes an expression. */}}
{{- define "gleaner.rewrite.bytes" -}}
{{ . }} % 1048576 == 0 ? string({{ . }} / 1048576) + 'Mi' : string({{ . }})
{{- end }}
