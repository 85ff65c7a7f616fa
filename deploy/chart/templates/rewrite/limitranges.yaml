{{- if include "gleaner.rewrites" . }}
# Tells gleaner-placement of each LimitRange's bounds on requests, in notes such as Container.min.cpu.250m.
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicy" "gleaner-placement-ranges") }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: LimitRange}
  {{- include "gleaner.rewriteScope" . | nindent 2 }}
  {{- include "gleaner.rewrite.conditions" . | nindent 2 }}
  variables:
    - name: ranges
      expression: dyn(params).spec.?limits.orValue([]).filter(range, range.type in ['Container', 'Pod'])
    - name: boundsSpace
      expression: |-
        variables.ranges.exists(range,
          range.?min[?'ephemeral-storage'].hasValue() || range.?maxLimitRequestRatio[?'ephemeral-storage'].hasValue())
    # Such a range refuses a container that has no limit or no request, of whichever resource.
    - name: boundsContainers
      expression: |-
        variables.ranges.exists(range, range.type == 'Container' && (has(range.min) || has(range.max) || has(range.maxLimitRequestRatio)))
    - name: notes
      expression: |-
        {{- range $bound := list "min" "max" "maxLimitRequestRatio" }}
        {{- range $r := list "cpu" "memory" }}
        variables.ranges.map(range, range.?{{ $bound }}.?{{ $r }}.hasValue(), range.type + '.{{ $bound }}.{{ $r }}.' + range.{{ $bound }}.{{ $r }}) +
        {{- end }}
        {{- end }}
        (variables.boundsContainers ? ['range.containers'] : []) +
        (variables.boundsSpace ? ['space.counts'] : [])
  {{- include "gleaner.rewrite.leaveNotes" . | nindent 2 }}
---
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicyBinding" "gleaner-placement-ranges") }}
spec:
  policyName: gleaner-placement-ranges
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
