{{/* What the policies of the rewrite share. */}}

{{/* Under Argo CD the rewrite comes after the agents, and goes before them. */}}
{{- define "gleaner.rewriteMetadata" -}}
labels:
  {{- include "gleaner.labels" (list .) | nindent 2 }}
annotations:
  argocd.argoproj.io/sync-wave: "1"
{{- end }}

{{/* The head of a policy or a binding. It takes a list: the root, the kind and the name. */}}
{{- define "gleaner.rewrite.header" -}}
apiVersion: admissionregistration.k8s.io/{{ include "gleaner.rewriteVersion" (first .) }}
kind: {{ index . 1 }}
metadata:
  name: {{ index . 2 }}
  {{- include "gleaner.rewriteMetadata" (first .) | nindent 2 }}
{{- end }}

{{- define "gleaner.rewriteScope" -}}
matchConstraints:
  namespaceSelector:
    matchExpressions:
      - {key: gleaner.dev/reclaim, operator: In, values: ["true", "True", "TRUE"]}
  objectSelector:
    matchExpressions:
      - {key: hyperpilot.io/wclass, operator: Exists}
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods]
{{- end }}

{{- define "gleaner.rewrite.eligible" -}}
object.metadata.labels['hyperpilot.io/wclass'].lowerAscii() in ['be', 'best-effort'] &&
object.metadata.labels[?'gleaner.dev/reclaim'].orValue('').lowerAscii() != 'false' &&
// The agent never kills these, so they cannot live on memory that it may need back.
object.metadata.labels[?'hyperpilot.io/qos'].orValue('').lowerAscii() != 'true' &&
object.spec.?priority.orValue(0) < 2000000000 &&
!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet') &&
// The scheduler must be free to choose a node with an agent.
!has(object.spec.nodeName) &&
object.spec.?os.?name.orValue('') != 'windows' &&
object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') != 'windows'
{{- end }}

{{- define "gleaner.rewrite.conditions" -}}
matchConditions:
  # A pod that has notes matches in any case, so that they are taken off again.
  - name: is-eligible
    expression: |-
      'rewrite.gleaner.dev/begun' in object.metadata.labels ||
      {{- include "gleaner.rewrite.eligible" . | nindent 6 }}
  # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
  - name: gleaner-is-installed
    expression: |-
      'rewrite.gleaner.dev/begun' in object.metadata.labels ||
      authorizer.serviceAccount('{{ .Release.Namespace }}', 'gleaner').group('apps').resource('daemonsets')
        .namespace('{{ .Release.Namespace }}').name('gleaner').check('get').allowed()
{{- end }}

{{/*
An amount is a whole number of millicores or bytes, rounded up as Kubernetes does. No quantity is finer than a thousandth.
This takes a list: the resource, and an expression that gives a quantity as a string.
*/}}
{{- define "gleaner.rewrite.amount" -}}
int(quantity({{ last . }}).asApproximateFloat(){{ if eq (first .) "cpu" }} * 1000.0{{ end }} + 0.9995)
{{- end }}
