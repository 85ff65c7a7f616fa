{{- /*
The rewrite. docs/rewrite.md says what it does, and how to change it.

Each step is a file in rewrite/, which defines its variables and, if it changes the pod, its patches.
A step may use the variables of the steps before it. Variables always describe the pod before any patch.
*/}}
{{- $reading := list "pod" "record" "notes" }}
{{- $changing := list "requests" "slot" "priority" "spread" "downward" "space" "qos" }}
{{- $checking := list "mistakes" }}
{{- if include "gleaner.places" . }}
{{- if include "gleaner.rewriteVersion" . }}
# Turns a best-effort pod into a placed one.
#
# The API server admits a pod in two passes, and in each the policies come before the webhooks.
# In the first pass this policy leaves a note, and webhooks see the pod's containers as its owner wrote them.
# In the second it finds that note, and rewrites the pod with all that the webhooks have added.
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicy" "gleaner-placement") }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  {{- include "gleaner.rewriteScope" . | nindent 2 }}
  {{- include "gleaner.rewrite.conditions" . | nindent 2 }}
  variables:
    {{- range concat $reading $changing $checking }}
    {{- include (printf "gleaner.rewrite.%s.variables" .) $ | nindent 4 }}
    {{- end }}
    # A webhook may have changed the answer since the first pass.
    - name: eligible
      expression: |-
        {{- include "gleaner.rewrite.eligible" . | nindent 8 }}
  mutations:
    # All steps make one patch, so that a pod is rewritten either wholly or not at all.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.secondPass ?
          {{- include "gleaner.rewrite.qos.firstPass" . | nindent 12 }} :
          !variables.eligible || variables.staysAsWritten ? [] :
          {{- include "gleaner.rewrite.record.patches" . | nindent 10 }}
          {{- range $changing }} +
          {{- include (printf "gleaner.rewrite.%s.patches" .) $ | nindent 10 }}
          {{- end }}
    # This runs even if the rewrite has failed.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          {{- include "gleaner.rewrite.qos.cleanUp" . | nindent 10 }} +
          {{- include "gleaner.rewrite.notes.patches" . | nindent 10 }}
---
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicyBinding" "gleaner-placement") }}
spec:
  policyName: gleaner-placement
{{- else }}
# {{ include "gleaner.noRewrite" . | replace "\n" "\n# " }}
{{- end }}
{{- end }}
