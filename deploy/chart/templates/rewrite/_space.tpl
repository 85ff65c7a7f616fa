{{/*
Sets each request for ephemeral-storage to 0. Short of disk space, the kubelet evicts the pods that are over their
request first, and only among those goes by priority. Nearly every service is over its own, since it has none.
*/}}
{{- define "gleaner.rewrite.space.variables" -}}
# The requests stay if a quota or a LimitRange judges the pod by them, or a program reads one.
- name: spaceIsNeeded
  expression: |-
    'space.counts' in variables.notes ||
    variables.questions.exists(path, q, q.resource == 'requests.ephemeral-storage')
# A request that is negative, or above its limit, is left for Kubernetes to refuse.
- name: spaceReleased
  expression: |-
    variables.requests.transformMap(i, list,
      !variables.spaceIsNeeded && 'ephemeral-storage' in list &&
      quantity(list['ephemeral-storage']).isGreaterThan(quantity('0')) &&
      !quantity(list['ephemeral-storage']).isGreaterThan(quantity(variables.limits[i][?'ephemeral-storage'].orValue(list['ephemeral-storage']))),
      list['ephemeral-storage'])
{{- end }}

{{- define "gleaner.rewrite.space.patches" -}}
// Request no disk space, and record what the owner did.
variables.spaceReleased.map(i, JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/ephemeral-storage', value: '0'}) +
(size(variables.spaceReleased) == 0 ? [] : [JSONPatch{
  op: 'add', path: '/metadata/annotations/gleaner.dev~1original-space',
  value: variables.indexes.map(i, i in variables.spaceReleased, variables.names[i] + '=' + variables.spaceReleased[i]).join(',')
}])
{{- end }}
