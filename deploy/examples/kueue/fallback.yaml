# Takes Jobs to ordinary capacity. On Kubernetes 1.34 and 1.35, change v1 to v1beta1 in both apiVersion lines.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: kueue-fallback}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: kueue.x-k8s.io/queue-name, operator: In, values: [deadline, ordinary]}
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], operations: [UPDATE], resources: [jobs]}
  matchConditions:
    - name: has-labels
      expression: has(object.spec.template.metadata) && has(object.spec.template.metadata.labels)
  variables:
    - name: suspended
      expression: object.spec.?suspend.orValue(false)
    - name: starts
      expression: oldObject.spec.?suspend.orValue(false) && !variables.suspended
    # Kueue marks a Job while it stops it, and refuses a change of its queue until that mark has gone.
    - name: takenBack
      expression: >-
        oldObject.metadata.?annotations[?'kueue.x-k8s.io/stopping'].hasValue() &&
        !object.metadata.?annotations[?'kueue.x-k8s.io/stopping'].hasValue()
    - name: waitsForOrdinary
      expression: variables.suspended && (variables.takenBack || object.metadata.labels['kueue.x-k8s.io/queue-name'] == 'ordinary')
    - name: hasToleration
      expression: object.spec.template.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == 'gleaner.dev/ordinary')
  mutations:
    # A Job that Kueue starts on the flavor "ordinary" opts out of the rewrite.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.starts || !variables.hasToleration ? [] :
          [JSONPatch{op: 'add', path: '/spec/template/metadata/labels/gleaner.dev~1reclaim', value: 'false'}]
    # A Job that Kueue takes back had quota, but found no room. Its next try is in the queue "ordinary".
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.takenBack ? [] :
          [JSONPatch{op: 'add', path: '/metadata/labels/kueue.x-k8s.io~1queue-name', value: 'ordinary'}]
    # Kueue looks at the queue of such a Job again only if its template changes, so it gets the toleration early.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.waitsForOrdinary || variables.hasToleration ? [] :
          (has(object.spec.template.spec.tolerations) ? [] : [JSONPatch{op: 'add', path: '/spec/template/spec/tolerations', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/template/spec/tolerations/-', value: {'key': 'gleaner.dev/ordinary', 'operator': 'Exists'}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: kueue-fallback}
spec: {policyName: kueue-fallback}
