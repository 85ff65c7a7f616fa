{{- if include "gleaner.rewrites" . }}
{{- $apiVersion := print "admissionregistration.k8s.io/" (include "gleaner.rewriteVersion" .) }}
# A node whose agent has ended takes no more placed pods. The agent is a device plugin with one device, so its kubelet
# reports its end within ten seconds. This takes the node's offers out of that report.
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-presence
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes/status]
  matchConditions:
    - name: agent-was-alive
      expression: "dyn(oldObject.status).?allocatable[?'gleaner.dev/agent'].orValue('0') != '0'"
    - name: agent-has-ended
      expression: "dyn(object.status).?allocatable[?'gleaner.dev/agent'].orValue('0') == '0'"
  variables:
    - name: offers
      expression: "['gleaner.dev/batch-cpu', 'gleaner.dev/batch-memory', 'gleaner.dev/batch-pods']"
  # An offer is removed, and not set to 0: a kubelet that restarts fails the pods that ask for more than the Node has of
  # a resource, but passes over one that it lacks.
  mutations:
    {{- range list "capacity" "allocatable" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.offers.map(name, name in dyn(object.status).{{ . }},
          JSONPatch{op: 'remove', path: '/status/{{ . }}/' + jsonpatch.escapeKey(name)})
    {{- end }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-presence
  labels:
    {{- include "gleaner.labels" (list $) | nindent 4 }}
spec:
  policyName: gleaner-presence
{{- end }}
