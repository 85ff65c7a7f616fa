{{- if include "gleaner.rewrites" . }}
# Tells gleaner-placement what it must leave as it is, for each ResourceQuota to judge the pod as it did before.
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicy" "gleaner-placement-quotas") }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: ResourceQuota}
  {{- include "gleaner.rewriteScope" . | nindent 2 }}
  {{- include "gleaner.rewrite.conditions" . | nindent 2 }}
  variables:
    - name: spec
      expression: dyn(params).spec
    # A plain scope is short for the operator Exists.
    - name: scopes
      expression: |-
        variables.spec.?scopeSelector.?matchExpressions.orValue([]) +
        variables.spec.?scopes.orValue([]).map(name, {'scopeName': name, 'operator': dyn('Exists')})
    - name: countsByQoS
      expression: variables.scopes.exists(scope, scope.scopeName in ['BestEffort', 'NotBestEffort'])
    # The quota refuses a container that lacks one of these. A bare name stands for the request.
    - name: demanded
      expression: |-
        ['cpu', 'memory', 'limits.cpu', 'limits.memory'].filter(r, variables.spec.?hard.orValue({}).exists(key, key in [r, 'requests.' + r]))
    - name: countsSpace
      expression: |-
        variables.spec.?hard.orValue({}).exists(key, key in ['ephemeral-storage', 'requests.ephemeral-storage'])
    # The priority classes that the quota tells from all others. An empty name stands for a pod without a class.
    - name: classes
      expression: |-
        variables.scopes.map(scope, scope.scopeName == 'PriorityClass', scope.?values.orValue(['']).join(' ')).join(' ').split(' ')
    # A quota that names Gleaner's class was written with placed pods in mind.
    - name: countsByClass
      expression: |-
        variables.scopes.exists(scope, scope.scopeName == 'PriorityClass') && !('gleaner-best-effort' in variables.classes)
    - name: notes
      expression: |-
        (variables.countsByQoS ? ['quota.qos'] : []) +
        (variables.countsSpace ? ['space.counts'] : []) +
        variables.demanded.map(r, 'quota.demands.' + r) +
        variables.classes.map(class, variables.countsByClass, {{ include "gleaner.rewrite.classNote" "class" }})
  {{- include "gleaner.rewrite.leaveNotes" . | nindent 2 }}
---
{{ include "gleaner.rewrite.header" (list . "MutatingAdmissionPolicyBinding" "gleaner-placement-quotas") }}
spec:
  policyName: gleaner-placement-quotas
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
