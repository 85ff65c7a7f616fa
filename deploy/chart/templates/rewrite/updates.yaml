{{- if include "gleaner.rewrites" . }}
# A second `kubectl apply` of a bare Pod sets all that was rewritten back, and Kubernetes forbids such a change.
# Where an update has just what the owner first wrote, this restores what is stored. A real change is still refused.
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicy" "gleaner-placement-updates") }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  # A pod stays rewritten when its namespace opts out, so this covers every namespace.
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: hyperpilot.io/wclass, operator: Exists}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: was-rewritten
      expression: |-
        [object, oldObject].all(pod, pod.metadata.?annotations[?'gleaner.dev/original-requests'].hasValue())
    - name: may-undo-the-rewrite
      expression: |-
        object.spec != oldObject.spec ||
        object.metadata.annotations[?'gleaner.dev/original-priority'] != oldObject.metadata.annotations[?'gleaner.dev/original-priority']
  variables:
    {{- include "gleaner.rewrite.pod.variables" . | nindent 4 }}
    {{- include "gleaner.rewrite.record.variables" . | nindent 4 }}
    - name: stored
      expression: dyn(oldObject.spec.containers + oldObject.spec.?initContainers.orValue([]))
    - name: storedPriority
      expression: oldObject.metadata.annotations[?'gleaner.dev/original-priority'].orValue('')
    - name: storedClass
      expression: oldObject.metadata.annotations[?'gleaner.dev/original-priority-class'].orValue('')
    - name: storedSpace
      expression: oldObject.metadata.annotations[?'gleaner.dev/original-space'].orValue('').split(',')
    - name: hasPlacedClass
      expression: oldObject.spec.?priorityClassName.orValue('') == 'gleaner-best-effort' && variables.storedPriority != ''
    # A release that recorded no priority left the references to requests in place.
    - name: wasAnswered
      expression: variables.storedPriority != ''
    # A new ephemeral container can ask for the request of another container.
    - name: readers
      expression: |-
        [
          variables.containers.transformMapEntry(i, c, variables.wasAnswered, {variables.paths[i]: c}),
          dyn(object.spec).?ephemeralContainers.orValue([]).transformMapEntry(i, c,
            i >= size(oldObject.spec.?ephemeralContainers.orValue([])), {'/spec/ephemeralContainers/' + string(i): c})
        ].transformMapEntry(_, containers, containers)
    - name: volumes
      expression: |-
        variables.wasAnswered ? dyn(object.spec).?volumes.orValue([]) : []
    {{- include "gleaner.rewrite.downward.answers" . | nindent 4 }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          {{- range $r := list "cpu" "memory" }}
          // Restore the requests for {{ $r }}.
          variables.indexes.map(i,
            has(variables.requests[i].{{ $r }}) && variables.requests[i].?{{ $r }} == variables.recorded[?variables.names[i]].?{{ $r }},
            JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/{{ $r }}', value: variables.stored[i].resources.requests.{{ $r }}}) +
          (has(variables.podRequests.{{ $r }}) && variables.podRequests.?{{ $r }} == variables.recorded[?'(pod)'].?{{ $r }} ?
            [JSONPatch{op: 'add', path: '/spec/resources/requests/{{ $r }}', value: dyn(oldObject.spec).resources.requests.{{ $r }}}] : []) +
          {{- end }}
          // Restore the requests for disk space.
          variables.indexes.map(i,
            variables.names[i] + '=' + variables.requests[i][?'ephemeral-storage'].orValue('') in variables.storedSpace,
            JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/ephemeral-storage', value: '0'}) +
          // Restore the priority.
          (variables.hasPlacedClass && object.spec.?priorityClassName.orValue('') in [variables.storedClass, 'gleaner-best-effort'] ? [
            JSONPatch{op: 'add', path: '/spec/priorityClassName', value: oldObject.spec.priorityClassName},
            JSONPatch{op: 'add', path: '/spec/preemptionPolicy', value: oldObject.spec.preemptionPolicy}
          ] : []) +
          (variables.hasPlacedClass && string(object.spec.?priority.orValue(0)) == variables.storedPriority ?
            [JSONPatch{op: 'add', path: '/spec/priority', value: oldObject.spec.priority}] : []) +
          (variables.hasPlacedClass ?
            [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-priority', value: variables.storedPriority}] : []) +
          {{- include "gleaner.rewrite.downward.patches" . | nindent 10 }}
---
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicyBinding" "gleaner-placement-updates") }}
spec:
  policyName: gleaner-placement-updates
{{- end }}
