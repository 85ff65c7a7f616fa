{{- if include "gleaner.nodeWrites" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gleaner
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
  {{- include "gleaner.policyOrder" $ | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status]
  matchConditions:
    # The verb comes with the permission, and so follows an account that kustomize moves or renames.
    # An account that has the second verb too has them through a wildcard, and is not an agent.
    - name: is-the-agent
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:gleaner' ||
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        authorizer.group('').resource('nodes').check('gleaner-confined').allowed() &&
        !authorizer.group('').resource('nodes').check('gleaner-unconfined').allowed()
  variables:
    - name: label
      expression: "'hyperpilot.io/be-enabled'"
    - name: resources
      expression: "['gleaner.dev/batch-cpu', 'gleaner.dev/batch-memory', 'gleaner.dev/batch-pods', 'gleaner.dev/agent']"
    # Each of these is a pair: the part as it is to be, and as it was.
    - name: metadata
      expression: "[dyn(object.metadata), dyn(oldObject.metadata)]"
    - name: status
      expression: "[dyn(object.status), dyn(oldObject.status)]"
    - name: labels
      expression: "variables.metadata.map(m, m.?labels.orValue({}))"
    - name: capacity
      expression: "variables.status.map(s, s.?capacity.orValue({}))"
    - name: allocatable
      expression: "variables.status.map(s, s.?allocatable.orValue({}))"
  # Fields are compared by walking both sides, so those of a later Kubernetes are covered too.
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.metadata.name]
      message: a Gleaner pod may change only the Node that it runs on
      reason: Forbidden
    - expression: >-
        variables.labels.all(a, variables.labels.all(b, a.all(k, k == variables.label || k in b && a[k] == b[k])))
      message: Gleaner may change no label but hyperpilot.io/be-enabled
      reason: Forbidden
    - expression: >-
        [variables.capacity, variables.allocatable].all(pair,
        pair.all(a, pair.all(b, a.all(k, k in variables.resources || k in b && a[k] == b[k]))))
      message: Gleaner may change no resource but its own
      reason: Forbidden
    - expression: >-
        object.spec == oldObject.spec &&
        variables.metadata.all(a, variables.metadata.all(b, a.all(k, k in ['labels', 'managedFields'] || k in b && a[k] == b[k]))) &&
        variables.status.all(a, variables.status.all(b, a.all(k, k in ['capacity', 'allocatable'] || k in b && a[k] == b[k])))
      message: Gleaner may change nothing of a Node but its own label and resources
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gleaner
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
  {{- include "gleaner.policyOrder" $ | nindent 2 }}
spec:
  policyName: gleaner
  validationActions: [Deny]
{{- end }}
