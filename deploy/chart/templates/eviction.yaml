{{- $namespaces := (.Values.config.eviction).namespaces | default list | uniq }}
{{- /* An older cluster has no admission policy to confine the pods' conditions with, and so does without them. */}}
{{- $conditions := and $namespaces (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- if $conditions }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gleaner-pods
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
  {{- include "gleaner.policyOrder" $ | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $namespaces }}}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  matchConditions:
    # The agent is known as it is in the policy for Nodes.
    - name: is-the-agent
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:gleaner' ||
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        authorizer.requestResource.check('gleaner-confined').allowed() &&
        !authorizer.requestResource.check('gleaner-unconfined').allowed()
  variables:
    - name: own
      expression: "['DisruptionTarget', 'gleaner.dev/KilledForMemory']"
    # Each of these is a pair: the part as it is to be, and as it was.
    - name: metadata
      expression: "[dyn(object.metadata), dyn(oldObject.metadata)]"
    - name: status
      expression: "[dyn(object.status), dyn(oldObject.status)]"
    - name: conditions
      expression: "variables.status.map(s, s.?conditions.orValue([]))"
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.spec.?nodeName.orValue('')]
      message: a Gleaner pod may change only the pods of the Node that it runs on
      reason: Forbidden
    # Its own conditions may be set to True, and not taken back.
    - expression: >-
        variables.conditions[0].all(c, c in variables.conditions[1] || c.type in variables.own && c.status == 'True') &&
        variables.conditions[1].all(c, c in variables.conditions[0] ||
        c.type in variables.own && variables.conditions[0].exists(n, n.type == c.type))
      message: Gleaner may set no condition but DisruptionTarget and gleaner.dev/KilledForMemory, to True
      reason: Forbidden
    - expression: >-
        variables.metadata.all(a, variables.metadata.all(b, a.all(k, k == 'managedFields' || k in b && a[k] == b[k]))) &&
        variables.status.all(a, variables.status.all(b, a.all(k, k == 'conditions' || k in b && a[k] == b[k])))
      message: Gleaner may change nothing of a pod but its own conditions
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gleaner-pods
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
  {{- include "gleaner.policyOrder" $ | nindent 2 }}
spec:
  policyName: gleaner-pods
  validationActions: [Deny]
{{- end }}
{{- range $namespaces }}
---
# Admission control cannot tell an eviction's node, so this is granted a namespace at a time.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gleaner-eviction
  namespace: {{ quote . }}
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  {{- if $conditions }}
  # The admission policy confines this to two conditions, on the pods of the agent's own Node.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch, gleaner-confined]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gleaner-eviction
  namespace: {{ quote . }}
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gleaner-eviction
subjects:
  - kind: ServiceAccount
    name: gleaner
    namespace: {{ $.Release.Namespace }}
{{- end }}
