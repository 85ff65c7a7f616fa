{{/*
Puts the pod into the BestEffort QoS class, where it borrows no CPU weight from services.

Pod-level requests decide the class, so requests of 0 make a pod BestEffort while its containers keep their limits.
Kubernetes 1.37 adds those limits up into pod-level ones, which make it Burstable, unless one container has none.
There the pod also gets an init container that has none, and does nothing.
*/}}
{{- define "gleaner.rewrite.qos.variables" -}}
{{- $sumsLimits := semverCompare ">=1.37.0-0" .Capabilities.KubeVersion.Version -}}
# The pod's label wins over its namespace's.
- name: qosLabel
  expression: |-
    object.metadata.labels[?'gleaner.dev/best-effort-qos']
      .or(namespaceObject.metadata.?labels[?'gleaner.dev/best-effort-qos']).orValue('').lowerAscii()
- name: hasLimits
  expression: variables.limits.exists(list, list.?cpu.orValue('0') != '0' || list.?memory.orValue('0') != '0')
- name: needsInit
  expression: {{ if $sumsLimits }}variables.limits.all(list, has(list.cpu)) || variables.limits.all(list, has(list.memory)){{ else }}"false"{{ end }}
# Why a pod with limits might be refused, or might not start, in that class. The label can vouch for all of these.
- name: qosRisk
  expression: |-
    {{- range $kind := include "gleaner.rewrite.laterKinds" . | splitList " " }}
    '{{ $kind }}' in variables.notes ? '{{ $kind }} ' + object.metadata.labels['rewrite.gleaner.dev/{{ $kind }}'] :
    {{- end }}
    {{- if .Values.imagePullSecrets }}
    variables.needsInit ? 'PrivateImage' :
    {{- end }}
    {{- if include "gleaner.openShift" . }}
    variables.needsInit ? 'OpenShift' :
    {{- end }}
    ''
# Why the pod is not BestEffort, or ''. internal/audit/weight.go puts each reason into words.
- name: borrowsWeight
  expression: |-
    variables.keepsAByte ? 'QuotaScope' :
    variables.cpuLeft.max() + variables.cpuPodLeft > 0 ? (variables.cpuBounded ? 'LimitRange' : 'OwnRequest') :
    variables.memoryLeft.max() + variables.memoryPodLeft > 0 ? (variables.memoryBounded ? 'LimitRange' : 'OwnRequest') :
    has(variables.podLimits.cpu) || has(variables.podLimits.memory) ? 'PodLevelLimit' :
    !variables.hasLimits ? '' :
    variables.qosLabel == 'false' ? 'OptedOut' :
    'quota.qos' in variables.notes ? 'QuotaScope' :
    // A quota does not look for what it demands in a pod with pod-level requests.
    {{- range $r := list "cpu" "memory" }}
    !variables.hasPodLevel && (
      'quota.demands.{{ $r }}' in variables.notes && !variables.requests.all(list, has(list.{{ $r }})) ||
      'quota.demands.limits.{{ $r }}' in variables.notes && !variables.limits.all(list, has(list.{{ $r }}))) ? 'QuotaDemand' :
    // A pod-level request of 0 would stand for one that a LimitRange misses.
    variables.{{ $r }}Bounded ? 'LimitRange' :
    {{- end }}
    // A sandbox such as gVisor is held to the limits of the pod's cgroup, which a BestEffort pod lacks.
    has(object.spec.runtimeClassName) ? 'RuntimeClass' :
    variables.needsInit && 'range.containers' in variables.notes ? 'LimitRange' :
    variables.qosLabel == 'true' ? '' : variables.qosRisk
- name: getsBestEffort
  expression: variables.hasLimits && variables.borrowsWeight == ''
# The kubelet sizes a tmpfs by the memory limit of the pod's cgroup, so that size has to be written down.
- name: memoryLimits
  expression: variables.limits.map(list, {{ include "gleaner.rewrite.amount" (list "memory" "list.?memory.orValue('0')") }})
- name: unsizedVolumes
  expression: |-
    variables.volumes.transformList(i, volume,
      volume.?emptyDir.?medium.orValue('') == 'Memory' && volume.emptyDir.?sizeLimit.orValue('0') == '0' && variables.memoryLimits.min() > 0, i)
- name: podMemoryLimit
  expression: |-
    {{- include "gleaner.rewrite.peak" "variables.memoryLimits" | nindent 4 }}
# The init container meets the restricted Pod Security Standard wherever the pod does.
- name: ownContexts
  expression: |-
    [dyn(object.spec.containers[0]).?securityContext.orValue({}), dyn(object.spec).?securityContext.orValue({})]
- name: initUser
  expression: (variables.ownContexts.map(context, context.?runAsUser.orValue(0) > 0, int(context.runAsUser)) + [65534])[0]
- name: initHasSeccomp
  expression: variables.ownContexts.exists(context, has(context.seccompProfile))
# A copy of a rewritten pod comes with these, but its namespace may not take them.
- name: copiedInits
  expression: dyn(object.spec).?initContainers.orValue([]).transformList(i, c, c.name == 'gleaner-qos', i)
- name: copiedPodRequests
  expression: |-
    size(variables.oldEntries) > 0 && !('(pod)' in variables.recorded) &&
    variables.podRequests.?cpu.orValue('') == '0' && variables.podRequests.?memory.orValue('') == '0' &&
    !has(variables.podLimits.cpu) && !has(variables.podLimits.memory)
# The admission plugin AlwaysPullImages refuses a container that the second pass adds with any other pull policy.
# A pod that looks like its work gets a container in the first pass, and the second sees what has become of that.
- name: mayAlwaysPull
  expression: {{ if $sumsLimits }}variables.containers.all(c, c.imagePullPolicy == 'Always') && !has(object.spec.ephemeralContainers){{ else }}"false"{{ end }}
- name: pullProbes
  expression: dyn(object.spec).?ephemeralContainers.orValue([]).filter(c, c.name == 'gleaner-qos')
{{- end }}

{{- define "gleaner.rewrite.qos.firstPass" -}}
variables.copiedInits.map(i, JSONPatch{op: 'remove', path: '/spec/initContainers/' + string(i)}) +
(variables.copiedPodRequests ? [JSONPatch{op: 'remove', path: '/spec/resources'}] : []) +
(!variables.mayAlwaysPull ? [] : [JSONPatch{
  op: 'add', path: '/spec/ephemeralContainers', value: [{'name': 'gleaner-qos', 'image': '{{ include "gleaner.image" . }}', 'imagePullPolicy': 'IfNotPresent'}]
}])
{{- end }}

{{/* No pod may be created with an ephemeral container, so this must run whatever else fails. */}}
{{- define "gleaner.rewrite.qos.cleanUp" -}}
(variables.secondPass && size(variables.pullProbes) > 0 ? [JSONPatch{op: 'remove', path: '/spec/ephemeralContainers'}] : [])
{{- end }}

{{- define "gleaner.rewrite.qos.patches" -}}
// Make the pod BestEffort, or say why it is not.
(variables.borrowsWeight != '' ? [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1borrows-weight', value: variables.borrowsWeight}] :
  object.metadata.?annotations[?'gleaner.dev/borrows-weight'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/annotations/gleaner.dev~1borrows-weight'}] : []) +
(!variables.getsBestEffort ? [] :
  (variables.hasPodLevel ? [] : [JSONPatch{op: 'add', path: '/spec/resources', value: {'requests': {'cpu': '0', 'memory': '0'}}}]) +
  variables.unsizedVolumes.map(i, JSONPatch{
    op: 'add', path: '/spec/volumes/%d/emptyDir/sizeLimit'.format([i]), value: {{ include "gleaner.rewrite.bytes" "variables.podMemoryLimit" }}
  })) +
(!variables.getsBestEffort || !variables.needsInit ? [] :
  (size(variables.containers) > variables.firstInit ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}]) +
  [JSONPatch{op: 'add', path: '/spec/initContainers/-', value: {
    'name': dyn('gleaner-qos'),
    'image': dyn('{{ include "gleaner.image" . }}'),
    'imagePullPolicy': dyn((variables.pullProbes.map(probe, string(probe.imagePullPolicy)) + ['IfNotPresent'])[0]),
    'command': dyn(['/gleaner', 'version']),
    'securityContext': dyn({
      'runAsNonRoot': dyn(true), 'runAsUser': dyn(variables.initUser),
      'allowPrivilegeEscalation': dyn(false), 'readOnlyRootFilesystem': dyn(true), 'capabilities': dyn({'drop': ['ALL']}),
      ?'seccompProfile': variables.initHasSeccomp ? optional.of(dyn({'type': 'RuntimeDefault'})) : optional.none()
    })
  }}])
{{- end }}
