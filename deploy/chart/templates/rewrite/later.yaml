{{- if include "gleaner.rewrites" . }}
{{- $names := dict "ValidatingAdmissionPolicy" "policies" "ValidatingWebhookConfiguration" "validators" "MutatingWebhookConfiguration" "mutators" }}
{{- range $kind := include "gleaner.rewrite.laterKinds" . | splitList " " }}
{{- $name := print "gleaner-placement-" (get $names $kind) }}
---
# Tells gleaner-placement of each {{ $kind }} that sees the pod after the rewrite, and so might refuse
# it in the BestEffort class. The note is named after the kind, and its value is the object's name.
{{ include "gleaner.rewrite.header" (list $ "MutatingAdmissionPolicy" $name) }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: {{ $kind }}}
  {{- include "gleaner.rewriteScope" $ | nindent 2 }}
  {{- include "gleaner.rewrite.conditions" $ | nindent 2 }}
    # This spares the others the cost of a mutation.
    - name: sees-new-pods
      expression: |-
        size({{ include "gleaner.rewrite.laterHooks" $kind | nindent 10 }}
        ) > 0
  variables:
    - name: hooks
      expression: |-
        {{- include "gleaner.rewrite.laterHooks" $kind | nindent 8 }}
    - name: seesThisPod
      expression: |-
        variables.hooks.exists(hook,
          {{- include "gleaner.rewrite.selects" (list "hook.?objectSelector.orValue({})" "object.metadata.labels") | nindent 10 }} &&
          {{- include "gleaner.rewrite.selects" (list "hook.?namespaceSelector.orValue({})" "namespaceObject.metadata.labels") | nindent 10 }})
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.seesThisPod ? [] : [JSONPatch{
            op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1{{ $kind }}',
            value: dyn(params).metadata.name.find('^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?')
          }]
---
{{ include "gleaner.rewrite.header" (list $ "MutatingAdmissionPolicyBinding" $name) }}
spec:
  policyName: {{ $name }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
{{- end }}
