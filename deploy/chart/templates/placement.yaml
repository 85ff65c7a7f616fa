{{- /* Under Argo CD the rewrite comes after the agents, and goes before them. */}}
{{- define "gleaner.rewriteMetadata" -}}
labels:
  {{- include "gleaner.labels" (list .) | nindent 2 }}
annotations:
  argocd.argoproj.io/sync-wave: "1"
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

{{- if include "gleaner.places" . }}
{{- with include "gleaner.rewriteVersion" . }}
{{- $apiVersion := print "admissionregistration.k8s.io/" . }}
{{- /* An amount is a whole number of millicores or bytes. */}}
{{- $resources := list
  (dict "name" "cpu" "scale" "1000.0" "unit" "m" "default" "100")
  (dict "name" "memory" "scale" "1.0" "unit" "" "default" "134217728") }}
# Turns a best-effort pod's requests into batch resources. docs/placement.md says what it does and leaves alone.
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement
  {{- include "gleaner.rewriteMetadata" $ | nindent 2 }}
spec:
  failurePolicy: Ignore
  # For the sidecars that webhooks add.
  reinvocationPolicy: IfNeeded
  # It runs once without parameters, and once for each LimitRange of the namespace, in no fixed order.
  # Whichever run is first moves the requests, and a later one only raises them to what its LimitRange demands.
  paramKind: {apiVersion: v1, kind: LimitRange}
  {{- include "gleaner.rewriteScope" $ | nindent 2 }}
  matchConditions:
    # The agent never kills the others, so they cannot live on memory that it may need back.
    - name: is-expendable
      expression: >-
        object.metadata.labels['hyperpilot.io/wclass'].lowerAscii() in ['be', 'best-effort'] &&
        object.metadata.labels[?'hyperpilot.io/qos'].orValue('').lowerAscii() != 'true' &&
        object.metadata.labels[?'gleaner.dev/reclaim'].orValue('').lowerAscii() != 'false' &&
        object.spec.?priority.orValue(0) < 2000000000 &&
        !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')
    - name: is-scheduled-to-linux
      expression: >-
        !has(object.spec.nodeName) && object.spec.?os.?name.orValue('') != 'windows' &&
        object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') != 'windows'
    - name: has-work-to-do
      expression: >-
        params != null ? params.spec.?limits.orValue([]).exists(l, l.type in ['Container', 'Pod'] && (has(l.min) || has(l.maxLimitRequestRatio))) :
        [object.spec.containers + object.spec.?initContainers.orValue([])].exists(all,
        !all.exists(c, dyn(c.resources).?limits[?'gleaner.dev/batch-cpu'].hasValue()) ||
        !all.all(c, object.metadata.?annotations[?'gleaner.dev/original-requests'].orValue('').contains('"' + c.name + '":{')))
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: >-
        authorizer.serviceAccount('{{ $.Release.Namespace }}', 'gleaner').group('apps').resource('daemonsets')
        .namespace('{{ $.Release.Namespace }}').name('gleaner').check('get').allowed()
  variables:
    # These lists, and those made from them, have the regular containers first.
    - name: containers
      expression: "dyn(object.spec.containers + object.spec.?initContainers.orValue([]))"
    - name: names
      expression: "variables.containers.map(c, c.name)"
    - name: indexes
      expression: "variables.names.map(name, variables.names.indexOf(name))"
    - name: regular
      expression: "size(object.spec.containers)"
    - name: lasting
      expression: "variables.indexes.filter(i, i < variables.regular || has(variables.containers[i].restartPolicy))"
    - name: paths
      expression: >-
        variables.indexes.map(i, i < variables.regular ? '/spec/containers/' + string(i) + '/resources/' :
        '/spec/initContainers/' + string(i - variables.regular) + '/resources/')
    - name: requests
      expression: "variables.containers.map(c, c.resources.?requests.orValue({}))"
    - name: limits
      expression: "variables.containers.map(c, c.resources.?limits.orValue({}))"
    - name: podRequests
      expression: "dyn(object.spec).?resources.?requests.orValue({})"
    # From 1.37, a pod-level request that is missing defaults to the limit only after admission.
    - name: podAsks
      expression: >-
        {
        {{- range $i, $resource := $resources }}{{ if $i }},{{ end }}
        ?'{{ .name }}': variables.podRequests.?{{ .name }}.or(variables.requests.exists(r, has(r.{{ .name }})) ?
        optional.none() : dyn(object.spec).?resources.?limits.?{{ .name }})
        {{- end }}
        }
    - name: ranges
      expression: "params == null ? [] : dyn(params).spec.limits.filter(l, l.type in ['Container', 'Pod'])"
    {{- range $resources }}
    {{- $r := .name }}
    {{- $batch := printf "'gleaner.dev/batch-%s'" .name }}
    {{- $roundUp := printf ".asApproximateFloat() * %s + 0.999" .scale }}
    - name: {{ $r }}Fresh
      expression: "!variables.limits.exists(l, {{ $batch }} in l)"
    - name: {{ $r }}Requests
      expression: "variables.requests.map(r, has(r.{{ $r }}) ? int(quantity(r.{{ $r }}){{ $roundUp }}) : 0)"
    # What the pod asks for beyond its containers, or the default, goes to the first of them.
    - name: {{ $r }}Rest
      expression: >-
        !variables.{{ $r }}Fresh ? 0 : variables.podAsks.?{{ $r }}.orValue('0') != '0' ?
        int(quantity(variables.podAsks.{{ $r }}){{ $roundUp }}) - variables.lasting.map(i, variables.{{ $r }}Requests[i]).sum() :
        variables.{{ $r }}Requests.exists(n, n > 0) ? 0 : {{ .default }}
    - name: {{ $r }}Batch
      expression: >-
        variables.indexes.map(i, {{ $batch }} in variables.limits[i] ? quantity(variables.limits[i][{{ $batch }}]).asInteger() :
        variables.{{ $r }}Requests[i] + (i == 0 && variables.{{ $r }}Rest > 0 ? variables.{{ $r }}Rest : 0))
    - name: {{ $r }}Moved
      expression: "variables.indexes.filter(i, variables.{{ $r }}Batch[i] > 0 && !({{ $batch }} in variables.limits[i]))"
    - name: {{ $r }}Ranges
      expression: "variables.ranges.filter(l, l.?min.?{{ $r }}.hasValue() || l.?maxLimitRequestRatio.?{{ $r }}.hasValue())"
    # The request that stays: the least that the LimitRange takes. A ratio for the whole pod leaves it as it was.
    - name: {{ $r }}Kept
      expression: >-
        variables.indexes.map(i, size(variables.{{ $r }}Ranges) == 0 ? 0 :
        [has(variables.limits[i].{{ $r }}) ? int(quantity(variables.limits[i].{{ $r }}){{ $roundUp }}) : variables.{{ $r }}Batch[i]].map(limit,
        [limit, variables.{{ $r }}Batch[i], variables.{{ $r }}Ranges.map(l, [
        int(quantity(l.?min.?{{ $r }}.orValue('0')){{ $roundUp }}),
        !l.?maxLimitRequestRatio.?{{ $r }}.hasValue() ? 0 : l.type == 'Pod' ? limit :
        int(double(limit) / quantity(l.maxLimitRequestRatio.{{ $r }}).asApproximateFloat()) + 1
        ].max()).max()].min())[0])
    {{- end }}
    - name: recorded
      expression: >-
        variables.cpuFresh && variables.memoryFresh ? '' : object.metadata.?annotations[?'gleaner.dev/original-requests'].orValue('')
    - name: originals
      expression: >-
        (variables.indexes.map(i, [dyn(variables.names[i]), dyn(variables.requests[i])]) +
        (size(variables.podAsks) > 0 ? [[dyn('(pod)'), dyn(variables.podAsks)]] : []))
        .map(o, !variables.recorded.contains('"' + o[0] + '":{'),
        '"' + o[0] + '":{' + ['cpu', 'memory'].map(r, r in o[1], '"' + r + '":"' + o[1][r] + '"').join(',') + '}')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # A request is set to 0 and not removed: one that is missing defaults to the limit.
        expression: >-
          variables.indexes.map(i, size(variables.requests[i]) == 0, JSONPatch{op: 'add', path: variables.paths[i] + 'requests', value: {}}) +
          variables.indexes.map(i, size(variables.limits[i]) == 0, JSONPatch{op: 'add', path: variables.paths[i] + 'limits', value: {}}) +
          {{- range $resources }}
          {{- $r := .name }}
          {{- $amount := printf "string(variables.%sBatch[i])" $r }}
          {{- if eq $r "memory" }}
          {{- $amount = printf "variables.memoryBatch[i] %% 1048576 == 0 ? string(variables.memoryBatch[i] / 1048576) + 'Mi' : %s" $amount }}
          {{- end }}
          variables.{{ $r }}Moved.map(i, JSONPatch{op: 'add', path: variables.paths[i] + 'limits/gleaner.dev~1batch-{{ $r }}', value: {{ $amount }}}) +
          variables.{{ $r }}Moved.map(i, JSONPatch{op: 'copy', path: variables.paths[i] + 'requests/gleaner.dev~1batch-{{ $r }}',
          from: variables.paths[i] + 'limits/gleaner.dev~1batch-{{ $r }}'}) +
          variables.indexes.map(i, i in variables.{{ $r }}Moved || variables.{{ $r }}Kept[i] > variables.{{ $r }}Requests[i],
          JSONPatch{op: 'add', path: variables.paths[i] + 'requests/{{ $r }}', value: string(variables.{{ $r }}Kept[i]) + '{{ .unit }}'}) +
          (!has(variables.podRequests.{{ $r }}) ? [] : size(variables.{{ $r }}Ranges) == 0 ?
          (variables.{{ $r }}Fresh ? [JSONPatch{op: 'add', path: '/spec/resources/requests/{{ $r }}', value: '0'}] : []) :
          variables.podRequests.{{ $r }} != '0' ? [] : [JSONPatch{op: 'add', path: '/spec/resources/requests/{{ $r }}',
          value: string(variables.lasting.map(i, variables.{{ $r }}Batch[i]).sum()) + '{{ .unit }}'}]) +
          {{- end }}
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-requests', value: '{' +
          ((size(variables.recorded) > 2 ? [variables.recorded.substring(1, size(variables.recorded) - 1)] : []) + variables.originals).join(',') + '}'}]
---
# Without limits, a rewritten pod is of the BestEffort QoS class. Where a quota counts that class, and may refuse
# the pod, this leaves it a request of one byte.
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-quotas
  {{- include "gleaner.rewriteMetadata" $ | nindent 2 }}
spec:
  failurePolicy: Ignore
  # It may come before the rewrite.
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: v1, kind: ResourceQuota}
  {{- include "gleaner.rewriteScope" $ | nindent 2 }}
  matchConditions:
    - name: counts-best-effort
      expression: >-
        'BestEffort' in params.spec.?scopes.orValue([]) ||
        params.spec.?scopeSelector.?matchExpressions.orValue([]).exists(e, e.scopeName == 'BestEffort')
  variables:
    - name: wasBurstable
      expression: >-
        object.metadata.?annotations[?'gleaner.dev/original-requests'].orValue('').matches('"(cpu|memory)":"[1-9]')
    - name: resources
      expression: >-
        {'/spec/resources': dyn(object.spec).?resources.orValue({}), '/spec/containers/0/resources': dyn(object.spec.containers[0].resources)}
    - name: raised
      expression: >-
        variables.resources.filter(path, variables.wasBurstable && (path != '/spec/resources' || has(variables.resources[path].requests)) &&
        variables.resources[path].?requests.?memory.orValue('0') == '0')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.raised.map(path, !has(variables.resources[path].requests), JSONPatch{op: 'add', path: path + '/requests', value: {}}) +
          variables.raised.map(path, JSONPatch{op: 'add', path: path + '/requests/memory', value: '1'})
---
# Gives the pod the priority class, if that exists.
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-priority
  {{- include "gleaner.rewriteMetadata" $ | nindent 2 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass}
  {{- include "gleaner.rewriteScope" $ | nindent 2 }}
  matchConditions:
    # The agent never kills the others, so they cannot live on memory that it may need back.
    - name: is-expendable
      expression: >-
        object.metadata.labels['hyperpilot.io/wclass'].lowerAscii() in ['be', 'best-effort'] &&
        object.metadata.labels[?'hyperpilot.io/qos'].orValue('').lowerAscii() != 'true' &&
        object.metadata.labels[?'gleaner.dev/reclaim'].orValue('').lowerAscii() != 'false' &&
        object.spec.?priority.orValue(0) < 2000000000 &&
        !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'DaemonSet')
    - name: is-scheduled-to-linux
      expression: >-
        !has(object.spec.nodeName) && object.spec.?os.?name.orValue('') != 'windows' &&
        object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') != 'windows'
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: >-
        authorizer.serviceAccount('{{ $.Release.Namespace }}', 'gleaner').group('apps').resource('daemonsets')
        .namespace('{{ $.Release.Namespace }}').name('gleaner').check('get').allowed()
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-priority', value: string(object.spec.?priority.orValue(0))}] +
          (object.spec.?priority.orValue(0) < params.value ? [] : [
          JSONPatch{op: 'add', path: '/spec/priorityClassName', value: params.metadata.name},
          JSONPatch{op: 'add', path: '/spec/priority', value: params.value},
          JSONPatch{op: 'add', path: '/spec/preemptionPolicy', value: params.preemptionPolicy}])
{{- range list "" "-ranges" "-quotas" "-priority" }}
---
apiVersion: {{ $apiVersion }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement{{ . }}
  {{- include "gleaner.rewriteMetadata" $ | nindent 2 }}
spec:
  policyName: gleaner-placement{{ trimSuffix "-ranges" . }}
  {{- if eq . "-priority" }}
  paramRef: {name: gleaner-best-effort, parameterNotFoundAction: Allow}
  {{- else if . }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
{{- else }}
# {{ include "gleaner.noRewrite" . | replace "\n" "\n# " }}
{{- end }}
{{- end }}
