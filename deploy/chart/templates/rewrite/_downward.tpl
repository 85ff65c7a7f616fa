{{/*
The downward API would tell a program that it requested 0. So each resourceFieldRef to requests.cpu or requests.memory
is replaced by the answer that the kubelet would have given for the owner's request.
*/}}
{{- define "gleaner.rewrite.downward.variables" -}}
# The containers whose variables are looked at, by path.
- name: readers
  expression: |-
    variables.containers.transformMapEntry(i, c, {variables.paths[i]: c})
- name: volumes
  expression: dyn(object.spec).?volumes.orValue([])
{{ include "gleaner.rewrite.downward.answers" . }}
{{- end }}

{{/* These need "readers" and "volumes". A reference that Kubernetes would refuse is left for it to find. */}}
{{- define "gleaner.rewrite.downward.answers" -}}
# The references in variables, by path. After a second `kubectl apply`, a variable has the answer beside its reference.
- name: envRefs
  expression: |-
    variables.readers.transformMapEntry(path, c,
      c.?env.orValue([]).transformMapEntry(i, env,
        has(env.valueFrom) && has(env.valueFrom.resourceFieldRef) && size(env.valueFrom) == 1 &&
        (!has(env.value) || request.operation == 'UPDATE'),
        {path + '/env/' + string(i): {'ref': env.valueFrom.resourceFieldRef, 'container': c.name}}))
# The lists of files in downwardAPI volumes and in projected ones, by path.
- name: fileLists
  expression: |-
    variables.volumes.transformMapEntry(i, volume, has(volume.downwardAPI) || has(volume.projected),
      has(volume.downwardAPI) ?
      {'/spec/volumes/%d/downwardAPI/items'.format([i]): volume.downwardAPI.?items.orValue([])} :
      volume.projected.?sources.orValue([]).transformMapEntry(j, source, has(source.downwardAPI),
        {'/spec/volumes/%d/projected/sources/%d/downwardAPI/items'.format([i, j]): source.downwardAPI.?items.orValue([])}))
- name: fileRefs
  expression: |-
    variables.fileLists.transformMapEntry(path, files,
      files.transformMapEntry(i, file, has(file.resourceFieldRef) && !has(file.fieldRef),
        {path + '/' + string(i): {'ref': file.resourceFieldRef, 'container': dyn('')}}))
# Each reference with its container and its divisor filled in. A divisor of 0 is one that was left out.
- name: questions
  expression: |-
    [dyn(variables.envRefs), dyn(variables.fileRefs)].transformMapEntry(_, refs, refs.transformMap(path, found, {
      'resource': found.ref.resource,
      'container': found.ref.?containerName.orValue(found.container),
      'divisor': found.ref.?divisor.orValue('0') == '0' ? dyn('1') : found.ref.divisor
    }))
{{- range $r, $divisors := dict "cpu" "1m?" "memory" "1([kMGTPE]|[KMGTPE]i)?" }}
# The kubelet divides the request, and rounds up.
- name: {{ $r }}Answers
  expression: |-
    variables.questions.transformMap(path, q,
      q.resource == 'requests.{{ $r }}' && q.container in variables.names && q.divisor.matches('^{{ $divisors }}$'),
      [{{ include "gleaner.rewrite.amount" (list $r "q.divisor") }}].map(divisor,
        string((variables.{{ $r }}Written[variables.names.indexOf(q.container)] + divisor - 1) / divisor))[0])
{{- end }}
- name: answers
  expression: |-
    [variables.cpuAnswers, variables.memoryAnswers].transformMapEntry(_, answers, answers)
- name: answeredEnv
  expression: variables.answers.filter(path, path in variables.envRefs)
- name: answeredFiles
  expression: variables.answers.filter(path, path in variables.fileRefs)
{{- end }}

{{- define "gleaner.rewrite.downward.patches" -}}
// Give a variable its answer as a plain value.
variables.answeredEnv.map(path, JSONPatch{op: 'remove', path: path + '/valueFrom'}) +
variables.answeredEnv.map(path, JSONPatch{op: 'add', path: path + '/value', value: variables.answers[path]}) +
// A file can have no plain value, so it reads an annotation, which is named after what it holds.
variables.answeredFiles.map(path, JSONPatch{op: 'remove', path: path + '/resourceFieldRef'}) +
variables.answeredFiles.map(path, JSONPatch{
  op: 'add', path: '/metadata/annotations/gleaner.dev~1request-' + variables.answers[path], value: variables.answers[path]
}) +
variables.answeredFiles.map(path, JSONPatch{
  op: 'add', path: path + '/fieldRef', value: {'fieldPath': "metadata.annotations['gleaner.dev/request-%s']".format([variables.answers[path]])}
})
{{- end }}
