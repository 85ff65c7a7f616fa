{{/*
The annotation gleaner.dev/original-requests, which has the owner's requests as JSON:
{"main":{"cpu":"500m","memory":"1Gi"},"(pod)":{"cpu":"2"}}
CEL can neither read nor write JSON, so this is the one file that does so with strings.
*/}}
{{- define "gleaner.rewrite.record.variables" -}}
# A copy of a rewritten pod keeps its record. On a pod that asks for no batch resource, a record is another pod's.
- name: oldEntries
  expression: |-
    !variables.limits.exists(list, 'gleaner.dev/batch-cpu' in list || 'gleaner.dev/batch-memory' in list) ? [] :
    object.metadata.?annotations[?'gleaner.dev/original-requests'].orValue('')
      .findAll(r'"[-a-z0-9()]+":\{("(cpu|memory)":"[-+.\w]+"(,"memory":"[-+.\w]+")?)?\}')
# The same as a map, by container and resource.
- name: recorded
  expression: |-
    dyn(variables.oldEntries.transformMapEntry(_, entry, {
      entry.split('"')[1]:
      entry.findAll(r'"\w+":"[^"]+"').map(pair, pair.split('"')).transformMapEntry(_, parts, {parts[1]: parts[3]})
    }))
- name: unrecorded
  expression: |-
    variables.names.transformList(i, name, !(name in variables.recorded), {'name': dyn(name), 'asks': dyn(variables.requests[i])}) +
    (size(variables.podAsks) > 0 && size(variables.oldEntries) == 0 ? [{'name': dyn('(pod)'), 'asks': dyn(variables.podAsks)}] : [])
- name: newEntries
  expression: |-
    variables.unrecorded.map(entry, '"%s":{%s}'.format([
      entry.name,
      ['cpu', 'memory'].map(r, r in entry.asks, '"%s":"%s"'.format([r, entry.asks[r]])).join(',')
    ]))
- name: record
  expression: |-
    '{%s}'.format([(variables.oldEntries + variables.newEntries).join(',')])
{{- range $r := list "cpu" "memory" }}
# The {{ $r }} that the owner requested for each container, even if that has been moved already.
- name: {{ $r }}Written
  expression: |-
    variables.indexes.map(i,
      'gleaner.dev/batch-{{ $r }}' in variables.limits[i] && variables.names[i] in variables.recorded ?
      variables.recorded[variables.names[i]] : variables.requests[i]
    ).map(asks, has(asks.{{ $r }}) ? {{ include "gleaner.rewrite.amount" (list $r (print "asks." $r)) }} : 0)
{{- end }}
{{- end }}

{{/* These come first, as other steps add annotations too. */}}
{{- define "gleaner.rewrite.record.patches" -}}
// Record the owner's requests.
(has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
[JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-requests', value: variables.record}]
{{- end }}
