{{/* The pod's containers as lists. Each list has the regular containers first, and then the init containers. */}}
{{- define "gleaner.rewrite.pod.variables" -}}
- name: containers
  expression: dyn(object.spec.containers + object.spec.?initContainers.orValue([]))
- name: names
  expression: variables.containers.map(c, c.name)
- name: indexes
  expression: variables.containers.transformList(i, c, i)
- name: firstInit
  expression: size(object.spec.containers)
- name: paths
  expression: |-
    variables.indexes.map(i, i < variables.firstInit ?
      '/spec/containers/' + string(i) :
      '/spec/initContainers/' + string(i - variables.firstInit))
# The regular containers and the sidecars, which all run at the same time.
- name: lasting
  expression: variables.indexes.filter(i, i < variables.firstInit || variables.containers[i].?restartPolicy.orValue('') == 'Always')
- name: requests
  expression: variables.containers.map(c, c.resources.?requests.orValue({}))
- name: limits
  expression: variables.containers.map(c, c.resources.?limits.orValue({}))
- name: podRequests
  expression: dyn(object.spec).?resources.?requests.orValue({})
- name: podLimits
  expression: dyn(object.spec).?resources.?limits.orValue({})
# A pod-level limit stands for the request if nothing else requests that resource.
# Kubernetes 1.37 fills that in only after admission.
- name: podAsks
  expression: |-
    ['cpu', 'memory'].transformMapEntry(_, r,
      r in variables.podRequests || r in variables.podLimits && !variables.requests.exists(list, r in list),
      {r: r in variables.podRequests ? variables.podRequests[r] : variables.podLimits[r]})
{{- end }}

{{/*
The most that the containers have of something at one time. An init container runs beside the sidecars before it.
It takes an expression that gives an amount for each container.
*/}}
{{- define "gleaner.rewrite.peak" -}}
([variables.lasting.map(i, {{ . }}[i]).sum()] +
variables.indexes.map(i, !(i in variables.lasting),
  {{ . }}[i] + variables.lasting.map(j, j >= variables.firstInit && j < i, {{ . }}[j]).sum())
).max()
{{- end }}
