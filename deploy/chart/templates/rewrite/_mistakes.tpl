{{/*
Kubernetes validates a pod after the rewrite, when its requests are gone. A pod with a mistake that the rewrite
would hide stays as it was written, so that Kubernetes refuses it in its own words.
*/}}
{{- define "gleaner.rewrite.mistakes.variables" -}}
{{- /* Less than the finest quantity, and more than the error of adding floats. */ -}}
{{- $tolerance := "0.0005" -}}
- name: badRequest
  expression: |-
    ['cpu', 'memory'].exists(r,
      variables.podRequests[?r].orValue('').startsWith('-') ||
      variables.requests.exists(i, list, r in list && (
        list[r].startsWith('-') ||
        r in variables.limits[i] && quantity(list[r]).isGreaterThan(quantity(variables.limits[i][r])))))
{{- range $r := list "cpu" "memory" }}
- name: {{ $r }}Exact
  expression: variables.requests.map(list, quantity(list.?{{ $r }}.orValue('0')).asApproximateFloat())
- name: {{ $r }}Peak
  expression: |-
    {{- include "gleaner.rewrite.peak" (printf "variables.%sExact" $r) | nindent 4 }}
# What bounds the whole pod: its own request and limit, and the maximum of a LimitRange.
- name: {{ $r }}Ceilings
  expression: |-
    ([dyn(variables.podRequests), dyn(variables.podLimits)].map(list, has(list.{{ $r }}), string(list.{{ $r }})) +
    {{ include "gleaner.rewrite.noted" (print "Pod.max." $r) }}
    ).map(q, quantity(q).asApproximateFloat() + {{ $tolerance }})
- name: {{ $r }}OverCeiling
  expression: |-
    variables.{{ $r }}Ceilings.exists(ceiling,
      variables.{{ $r }}Peak > ceiling || quantity(variables.podAsks.?{{ $r }}.orValue('0')).asApproximateFloat() > ceiling)
{{- end }}
# Huge pages need a request for CPU or memory, and the rewrite would give the first container one.
- name: hugePagesAlone
  expression: |-
    variables.limits[0].exists(name, name.startsWith('hugepages-')) &&
    !has(variables.requests[0].cpu) && !has(variables.requests[0].memory)
# The byte would stand for a request that a quota demands, or exceed a limit or a pod-level request of 0.
- name: byteDoesNotFit
  expression: |-
    variables.keepsAByte && (
      variables.memoryStaysMissing && !has(variables.requests[0].memory) ||
      variables.limits[0].?memory.orValue('') == '0' ||
      variables.podRequests.?memory.orValue('') == '0' && !variables.podKeepsAByte)
# Kubernetes takes 256 KiB of annotations, and the rewrite adds some.
- name: annotationsAreFull
  expression: |-
    object.metadata.?annotations.orValue({}).transformList(key, value, size(key) + size(bytes(value))).sum() +
    size(variables.record) + 100 * (size(variables.answeredFiles) + size(variables.spaceReleased)) > 255 * 1024
- name: staysAsWritten
  expression: |-
    variables.badRequest || variables.cpuOverCeiling || variables.memoryOverCeiling ||
    variables.hugePagesAlone || variables.byteDoesNotFit || variables.annotationsAreFull
{{- end }}
