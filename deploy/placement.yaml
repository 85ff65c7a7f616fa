# Gleaner with placement, in place of daemonset.yaml: kubectl apply -f placement.yaml
# It is for Kubernetes 1.36 or later. On 1.34 and 1.35, with MutatingAdmissionPolicy switched on:
#   sed '/^apiVersion/{N;s/\nkind: Mutating/beta1&/;}' placement.yaml | kubectl apply -f -
# docs/placement.md explains it. Generated from deploy/chart by "make manifest".
apiVersion: v1
kind: Namespace
metadata:
  name: gleaner
  labels:
    # The pod is not privileged, but only this level allows hostPath volumes.
    app.kubernetes.io/name: gleaner
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: gleaner-best-effort
  labels:
    app.kubernetes.io/name: gleaner
value: -1000000
preemptionPolicy: Never
description: Pods that Gleaner places on what services leave over. They give way to every other pod.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gleaner
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
    argocd.argoproj.io/sync-options: PruneLast=true
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes, nodes/status]
  matchConditions:
    # The verb comes with the permission, and so follows an account that kustomize moves or renames.
    # An account that has the second verb too has them through a wildcard, and is not an agent.
    - name: is-the-agent
      expression: >-
        request.userInfo.username == 'system:serviceaccount:gleaner:gleaner' ||
        request.userInfo.username.startsWith('system:serviceaccount:') &&
        authorizer.group('').resource('nodes').check('gleaner-confined').allowed() &&
        !authorizer.group('').resource('nodes').check('gleaner-unconfined').allowed()
  variables:
    - name: label
      expression: "'hyperpilot.io/be-enabled'"
    - name: resources
      expression: "['gleaner.dev/batch-cpu', 'gleaner.dev/batch-memory', 'gleaner.dev/batch-pods', 'gleaner.dev/agent']"
    # Each of these is a pair: the part as it is to be, and as it was.
    - name: metadata
      expression: "[dyn(object.metadata), dyn(oldObject.metadata)]"
    - name: status
      expression: "[dyn(object.status), dyn(oldObject.status)]"
    - name: labels
      expression: "variables.metadata.map(m, m.?labels.orValue({}))"
    - name: capacity
      expression: "variables.status.map(s, s.?capacity.orValue({}))"
    - name: allocatable
      expression: "variables.status.map(s, s.?allocatable.orValue({}))"
  # Fields are compared by walking both sides, so those of a later Kubernetes are covered too.
  validations:
    - expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [oldObject.metadata.name]
      message: a Gleaner pod may change only the Node that it runs on
      reason: Forbidden
    - expression: >-
        variables.labels.all(a, variables.labels.all(b, a.all(k, k == variables.label || k in b && a[k] == b[k])))
      message: Gleaner may change no label but hyperpilot.io/be-enabled
      reason: Forbidden
    - expression: >-
        [variables.capacity, variables.allocatable].all(pair,
        pair.all(a, pair.all(b, a.all(k, k in variables.resources || k in b && a[k] == b[k]))))
      message: Gleaner may change no resource but its own
      reason: Forbidden
    - expression: >-
        object.spec == oldObject.spec &&
        variables.metadata.all(a, variables.metadata.all(b, a.all(k, k in ['labels', 'managedFields'] || k in b && a[k] == b[k]))) &&
        variables.status.all(a, variables.status.all(b, a.all(k, k in ['capacity', 'allocatable'] || k in b && a[k] == b[k])))
      message: Gleaner may change nothing of a Node but its own label and resources
      reason: Forbidden
---
# Refuses a mistyped mode as it is typed. A Node that registers with one, or has one already, is left alone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gleaner-mode
  labels:
    app.kubernetes.io/name: gleaner
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: gleaner.dev/mode, operator: Exists}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  variables:
    - name: mode
      expression: "object.metadata.?labels[?'gleaner.dev/mode'].orValue('')"
  validations:
    - expression: >-
        variables.mode.lowerAscii() in ['', 'enforce', 'observe', 'suppress'] ||
        variables.mode == oldObject.metadata.?labels[?'gleaner.dev/mode'].orValue('')
      messageExpression: >-
        'gleaner.dev/mode: "' + variables.mode + '" is not a mode: use enforce, observe or suppress'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gleaner
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
    argocd.argoproj.io/sync-options: PruneLast=true
spec:
  policyName: gleaner
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gleaner-mode
  labels:
    app.kubernetes.io/name: gleaner
spec:
  policyName: gleaner-mode
  validationActions: [Deny]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gleaner
  namespace: gleaner
  labels:
    app.kubernetes.io/name: gleaner
data:
  # Agents reload this when the kubelet passes a change on, in about a minute.
  config.yaml: |
    # docs/reference/config.md has every key. A key that is missing here has its default.
    # `gleaner config check --configmap gleaner/gleaner` prints them all.
    # eviction.namespaces also needs a Role in each namespace, which the Helm chart makes.
    mode: enforce
    cluster:
      batchCPU: true
      batchMemory: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gleaner
  namespace: gleaner
  labels:
    app.kubernetes.io/name: gleaner
rules:
  # On exit, the agent asks whether it is being replaced or removed.
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [gleaner]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gleaner
  namespace: gleaner
  labels:
    app.kubernetes.io/name: gleaner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gleaner
subjects:
  - kind: ServiceAccount
    name: gleaner
    namespace: gleaner
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gleaner
  namespace: gleaner
  labels:
    app.kubernetes.io/name: gleaner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gleaner
  labels:
    app.kubernetes.io/name: gleaner
rules:
  # Each agent asks only for its own node's pods. RBAC has no way to say so.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  # The deletion of its own namespace tells the agent of an uninstall.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # The admission policy confines this to the agent's own Node, label and resources.
  # The second verb allows nothing: the policy knows the agent by it.
  - apiGroups: [""]
    resources: [nodes, nodes/status]
    verbs: [patch, gleaner-confined]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # One agent of the cluster looks for misplaced labels and for rules that match nothing, to write their Events.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gleaner
  labels:
    app.kubernetes.io/name: gleaner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gleaner
subjects:
  - kind: ServiceAccount
    name: gleaner
    namespace: gleaner
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gleaner
  namespace: gleaner
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    # Argo CD deletes the last wave first, so the agents clean their Nodes while they still may.
    argocd.argoproj.io/sync-wave: "1"
    gleaner.dev/profile: full
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gleaner
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # The new agent takes the old one's place. Beside it, on a full node, it would preempt a service.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gleaner
      annotations:
        prometheus.io/port: "9753"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: gleaner
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: gleaner
          image: gleaner:dev
          imagePullPolicy: IfNotPresent
          args: [run]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # Go would else size its runtime, and its memory, for all of a large node's CPUs.
            - name: GOMAXPROCS
              value: "2"
            # On exit, the agent releases the node if the DaemonSet's annotation names a profile with less access.
            - name: GLEANER_PROFILE
              value: full
            - name: GLEANER_CONFIG
              value: /etc/gleaner/config/config.yaml
            - name: GLEANER_CGROUPFS
              value: /host/sys/fs/cgroup
            - name: GLEANER_DEVICE_PLUGIN_DIR
              value: /host/device-plugins
            # InfluxDB is set by an optional Secret, whose keys are all optional too:
            #   kubectl -n gleaner create secret generic gleaner-influx \
            #     --from-literal=url=http://influxdb.monitoring:8086 --from-file=token
            - name: GLEANER_INFLUX_DIR
              value: /etc/gleaner/influx
          # So that doctor can say why an agent crashes.
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - name: http
              containerPort: 9753
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
          # Set no CPU limit: a throttled agent would be late just when the node is full.
          resources:
            limits:
              memory: 192Mi
            requests:
              cpu: 100m
              memory: 48Mi
          securityContext:
            # Root owns the cgroup files and the runtime's socket, so no capability is needed.
            runAsUser: 0
            # With SELinux, the default type may touch neither of the two.
            seLinuxOptions: {type: spc_t}
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: cgroup, mountPath: /host/sys/fs/cgroup}
            # The directory, not the socket: a runtime makes its socket anew when it restarts.
            - {name: run, mountPath: /host/run, readOnly: true, mountPropagation: HostToContainer}
            - {name: device-plugins, mountPath: /host/device-plugins}
            - {name: state, mountPath: /run/gleaner}
            # A directory too: the kubelet never updates a file that is mounted by itself.
            - {name: config, mountPath: /etc/gleaner/config, readOnly: true}
            - {name: influx, mountPath: /etc/gleaner/influx, readOnly: true}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: run
          hostPath: {path: /run, type: Directory}
        # The kubelet has it here whatever its own folder is.
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /run/gleaner, type: DirectoryOrCreate}
        # Optional, so that the agent starts without it, from the last good config.
        - name: config
          configMap: {name: gleaner, optional: true}
        - name: influx
          secret: {secretName: gleaner-influx, optional: true}
---
# Turns a best-effort pod into a placed one.
#
# The API server admits a pod in two passes, and in each the policies come before the webhooks.
# In the first pass this policy leaves a note, and webhooks see the pod's containers as its owner wrote them.
# In the second it finds that note, and rewrites the pod with all that the webhooks have added.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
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
  matchConditions:
    # A pod that has notes matches in any case, so that they are taken off again.
    - name: is-eligible
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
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
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
          .namespace('gleaner').name('gleaner').check('get').allowed()
  variables:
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
    # The cpu that the owner requested for each container, even if that has been moved already.
    - name: cpuWritten
      expression: |-
        variables.indexes.map(i,
          'gleaner.dev/batch-cpu' in variables.limits[i] && variables.names[i] in variables.recorded ?
          variables.recorded[variables.names[i]] : variables.requests[i]
        ).map(asks, has(asks.cpu) ? int(quantity(asks.cpu).asApproximateFloat() * 1000.0 + 0.9995) : 0)
    # The memory that the owner requested for each container, even if that has been moved already.
    - name: memoryWritten
      expression: |-
        variables.indexes.map(i,
          'gleaner.dev/batch-memory' in variables.limits[i] && variables.names[i] in variables.recorded ?
          variables.recorded[variables.names[i]] : variables.requests[i]
        ).map(asks, has(asks.memory) ? int(quantity(asks.memory).asApproximateFloat() + 0.9995) : 0)
    - name: notes
      expression: object.metadata.labels.map(key, key.startsWith('rewrite.gleaner.dev/'), key.split('/')[1])
    - name: secondPass
      expression: |-
        'begun' in variables.notes
    - name: hasPodLevel
      expression: size(variables.podRequests) + size(variables.podLimits) > 0
    - name: cpuRequested
      expression: |-
        variables.requests.map(list, has(list.cpu) ? int(quantity(list.cpu).asApproximateFloat() * 1000.0 + 0.9995) : 0)
    - name: cpuPodRequested
      expression: int(quantity(variables.podAsks.?cpu.orValue('0')).asApproximateFloat() * 1000.0 + 0.9995)
    # These containers ask for batch cpu already, by hand or in a copy of a rewritten pod. They keep what they have.
    - name: cpuGiven
      expression: variables.indexes.filter(i, 'gleaner.dev/batch-cpu' in variables.limits[i])
    # What the pod asks for beyond its containers, or else the default, goes to the first container.
    - name: cpuExtra
      expression: |-
        size(variables.cpuGiven) > 0 ? 0 :
        variables.cpuPodRequested > 0 ? variables.cpuPodRequested - variables.lasting.map(i, variables.cpuRequested[i]).sum() :
        variables.cpuRequested.max() > 0 ? 0 :
        100
    - name: cpuBatch
      expression: |-
        variables.cpuRequested.transformList(i, amount, i == 0 && variables.cpuExtra > 0 ? amount + variables.cpuExtra : amount)
    - name: cpuMoved
      expression: variables.indexes.filter(i, variables.cpuBatch[i] > 0 && !(i in variables.cpuGiven))
    # A LimitRange with a minimum or a ratio refuses a request of 0.
    - name: cpuBounded
      expression: variables.notes.exists(note, note.contains('.min.cpu.') || note.contains('.maxLimitRequestRatio.cpu.'))
    # The least request that the LimitRanges take. It is never above the owner's, so they still refuse one that is too low.
    - name: cpuLeast
      expression: |-
        variables.cpuWritten.transformList(i, written, !variables.cpuBounded ? 0 : [written, (
          variables.notes.map(note, note.startsWith('Container.min.cpu.'), note.substring(size('Container.min.cpu.'))).map(q, int(quantity(q).asApproximateFloat() * 1000.0 + 0.9995)) +
          variables.notes.map(note, note.startsWith('Pod.min.cpu.'), note.substring(size('Pod.min.cpu.'))).map(q, int(quantity(q).asApproximateFloat() * 1000.0 + 0.9995)) +
          variables.notes.map(note, note.startsWith('Pod.maxLimitRequestRatio.cpu.'), note.substring(size('Pod.maxLimitRequestRatio.cpu.'))).map(ratio, written) +
          variables.notes.map(note, note.startsWith('Container.maxLimitRequestRatio.cpu.'), note.substring(size('Container.maxLimitRequestRatio.cpu.'))).map(ratio,
            int(double(int(quantity(variables.limits[i].?cpu.orValue('0')).asApproximateFloat() * 1000.0 + 0.9995)) / quantity(ratio).asApproximateFloat()) + 1)
        ).max()].min())
    # The requests that are left after the move.
    - name: cpuLeft
      expression: |-
        variables.cpuLeast.transformList(i, least, i in variables.cpuMoved ? least : [least, variables.cpuRequested[i]].max())
    - name: cpuPodLeft
      expression: |-
        variables.cpuBounded || size(variables.cpuGiven) > 0 ? variables.cpuPodRequested : 0
    # A request that is missing stays so where a LimitRange or a quota may refuse the pod for that.
    - name: cpuStaysMissing
      expression: variables.cpuBounded || 'quota.demands.cpu' in variables.notes && !variables.hasPodLevel
    - name: memoryRequested
      expression: |-
        variables.requests.map(list, has(list.memory) ? int(quantity(list.memory).asApproximateFloat() + 0.9995) : 0)
    - name: memoryPodRequested
      expression: int(quantity(variables.podAsks.?memory.orValue('0')).asApproximateFloat() + 0.9995)
    # These containers ask for batch memory already, by hand or in a copy of a rewritten pod. They keep what they have.
    - name: memoryGiven
      expression: variables.indexes.filter(i, 'gleaner.dev/batch-memory' in variables.limits[i])
    # What the pod asks for beyond its containers, or else the default, goes to the first container.
    - name: memoryExtra
      expression: |-
        size(variables.memoryGiven) > 0 ? 0 :
        variables.memoryPodRequested > 0 ? variables.memoryPodRequested - variables.lasting.map(i, variables.memoryRequested[i]).sum() :
        variables.memoryRequested.max() > 0 ? 0 :
        128 * 1024 * 1024
    - name: memoryBatch
      expression: |-
        variables.memoryRequested.transformList(i, amount, i == 0 && variables.memoryExtra > 0 ? amount + variables.memoryExtra : amount)
    - name: memoryMoved
      expression: variables.indexes.filter(i, variables.memoryBatch[i] > 0 && !(i in variables.memoryGiven))
    # A LimitRange with a minimum or a ratio refuses a request of 0.
    - name: memoryBounded
      expression: variables.notes.exists(note, note.contains('.min.memory.') || note.contains('.maxLimitRequestRatio.memory.'))
    # The least request that the LimitRanges take. It is never above the owner's, so they still refuse one that is too low.
    - name: memoryLeast
      expression: |-
        variables.memoryWritten.transformList(i, written, !variables.memoryBounded ? 0 : [written, (
          variables.notes.map(note, note.startsWith('Container.min.memory.'), note.substring(size('Container.min.memory.'))).map(q, int(quantity(q).asApproximateFloat() + 0.9995)) +
          variables.notes.map(note, note.startsWith('Pod.min.memory.'), note.substring(size('Pod.min.memory.'))).map(q, int(quantity(q).asApproximateFloat() + 0.9995)) +
          variables.notes.map(note, note.startsWith('Pod.maxLimitRequestRatio.memory.'), note.substring(size('Pod.maxLimitRequestRatio.memory.'))).map(ratio, written) +
          variables.notes.map(note, note.startsWith('Container.maxLimitRequestRatio.memory.'), note.substring(size('Container.maxLimitRequestRatio.memory.'))).map(ratio,
            int(double(int(quantity(variables.limits[i].?memory.orValue('0')).asApproximateFloat() + 0.9995)) / quantity(ratio).asApproximateFloat()) + 1)
        ).max()].min())
    # The requests that are left after the move.
    - name: memoryLeft
      expression: |-
        variables.memoryLeast.transformList(i, least, i in variables.memoryMoved ? least : [least, variables.memoryRequested[i]].max())
    - name: memoryPodLeft
      expression: |-
        variables.memoryBounded || size(variables.memoryGiven) > 0 ? variables.memoryPodRequested : 0
    # A request that is missing stays so where a LimitRange or a quota may refuse the pod for that.
    - name: memoryStaysMissing
      expression: variables.memoryBounded || 'quota.demands.memory' in variables.notes && !variables.hasPodLevel
    # Without requests and limits a pod is of the BestEffort QoS class. Where a quota counts by that class,
    # a request of one byte keeps the pod in the class that it had.
    - name: keepsAByte
      expression: |-
        'quota.qos' in variables.notes && variables.record.matches('":"[1-9]') &&
        variables.memoryLeft.max() == 0 && variables.memoryPodLeft == 0
    # Where a pod has pod-level requests, they decide its class.
    - name: podKeepsAByte
      expression: variables.keepsAByte && size(variables.podRequests) > 0 && variables.cpuPodRequested + variables.memoryPodRequested > 0
    - name: hasSlot
      expression: variables.limits.exists(list, 'gleaner.dev/batch-pods' in list)
    - name: ownClass
      expression: object.spec.?priorityClassName.orValue('')
    - name: ownPriority
      expression: object.spec.?priority.orValue(0)
    # A pod keeps its own class if that is lower still, or if a quota would count it differently in Gleaner's.
    - name: getsClass
      expression: |-
        variables.ownPriority >= -1000000 &&
        !('quota.class.' + variables.ownClass.find('^[-a-z0-9.]{0,40}') + '.counts' in variables.notes)
    # Only a copy of a rewritten pod keeps the annotations that it comes with.
    - name: priorityIsRecorded
      expression: |-
        variables.ownClass == 'gleaner-best-effort' && variables.hasSlot && size(variables.oldEntries) > 0 &&
        'gleaner.dev/original-priority' in object.metadata.annotations
    # Such an owner has said how pods are to share nodes.
    - name: ownerChoseNodes
      expression: |-
        object.spec.?topologySpreadConstraints.orValue([]).exists(c, c.topologyKey == 'kubernetes.io/hostname') ||
        object.spec.?affinity.?podAffinity.?preferredDuringSchedulingIgnoredDuringExecution.hasValue()
    # The scheduler weighs a spread as much as an owner's preference for some nodes. A larger skew weakens it, so that it
    # chooses only among those. At 20, a pod on a node still costs it about as much as a seventh of it being requested.
    - name: maxSkew
      expression: |-
        object.spec.?affinity.?nodeAffinity.?preferredDuringSchedulingIgnoredDuringExecution.hasValue() ? 20 : 1
    # The containers whose variables are looked at, by path.
    - name: readers
      expression: |-
        variables.containers.transformMapEntry(i, c, {variables.paths[i]: c})
    - name: volumes
      expression: dyn(object.spec).?volumes.orValue([])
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
    # The kubelet divides the request, and rounds up.
    - name: cpuAnswers
      expression: |-
        variables.questions.transformMap(path, q,
          q.resource == 'requests.cpu' && q.container in variables.names && q.divisor.matches('^1m?$'),
          [int(quantity(q.divisor).asApproximateFloat() * 1000.0 + 0.9995)].map(divisor,
            string((variables.cpuWritten[variables.names.indexOf(q.container)] + divisor - 1) / divisor))[0])
    # The kubelet divides the request, and rounds up.
    - name: memoryAnswers
      expression: |-
        variables.questions.transformMap(path, q,
          q.resource == 'requests.memory' && q.container in variables.names && q.divisor.matches('^1([kMGTPE]|[KMGTPE]i)?$'),
          [int(quantity(q.divisor).asApproximateFloat() + 0.9995)].map(divisor,
            string((variables.memoryWritten[variables.names.indexOf(q.container)] + divisor - 1) / divisor))[0])
    - name: answers
      expression: |-
        [variables.cpuAnswers, variables.memoryAnswers].transformMapEntry(_, answers, answers)
    - name: answeredEnv
      expression: variables.answers.filter(path, path in variables.envRefs)
    - name: answeredFiles
      expression: variables.answers.filter(path, path in variables.fileRefs)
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
    # The pod's label wins over its namespace's.
    - name: qosLabel
      expression: |-
        object.metadata.labels[?'gleaner.dev/best-effort-qos']
          .or(namespaceObject.metadata.?labels[?'gleaner.dev/best-effort-qos']).orValue('').lowerAscii()
    - name: hasLimits
      expression: variables.limits.exists(list, list.?cpu.orValue('0') != '0' || list.?memory.orValue('0') != '0')
    - name: needsInit
      expression: variables.limits.all(list, has(list.cpu)) || variables.limits.all(list, has(list.memory))
    # Why a pod with limits might be refused, or might not start, in that class. The label can vouch for all of these.
    - name: qosRisk
      expression: |-
        'ValidatingAdmissionPolicy' in variables.notes ? 'ValidatingAdmissionPolicy ' + object.metadata.labels['rewrite.gleaner.dev/ValidatingAdmissionPolicy'] :
        'ValidatingWebhookConfiguration' in variables.notes ? 'ValidatingWebhookConfiguration ' + object.metadata.labels['rewrite.gleaner.dev/ValidatingWebhookConfiguration'] :
        'MutatingWebhookConfiguration' in variables.notes ? 'MutatingWebhookConfiguration ' + object.metadata.labels['rewrite.gleaner.dev/MutatingWebhookConfiguration'] :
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
        !variables.hasPodLevel && (
          'quota.demands.cpu' in variables.notes && !variables.requests.all(list, has(list.cpu)) ||
          'quota.demands.limits.cpu' in variables.notes && !variables.limits.all(list, has(list.cpu))) ? 'QuotaDemand' :
        // A pod-level request of 0 would stand for one that a LimitRange misses.
        variables.cpuBounded ? 'LimitRange' :
        !variables.hasPodLevel && (
          'quota.demands.memory' in variables.notes && !variables.requests.all(list, has(list.memory)) ||
          'quota.demands.limits.memory' in variables.notes && !variables.limits.all(list, has(list.memory))) ? 'QuotaDemand' :
        // A pod-level request of 0 would stand for one that a LimitRange misses.
        variables.memoryBounded ? 'LimitRange' :
        // A sandbox such as gVisor is held to the limits of the pod's cgroup, which a BestEffort pod lacks.
        has(object.spec.runtimeClassName) ? 'RuntimeClass' :
        variables.needsInit && 'range.containers' in variables.notes ? 'LimitRange' :
        variables.qosLabel == 'true' ? '' : variables.qosRisk
    - name: getsBestEffort
      expression: variables.hasLimits && variables.borrowsWeight == ''
    # The kubelet sizes a tmpfs by the memory limit of the pod's cgroup, so that size has to be written down.
    - name: memoryLimits
      expression: variables.limits.map(list, int(quantity(list.?memory.orValue('0')).asApproximateFloat() + 0.9995))
    - name: unsizedVolumes
      expression: |-
        variables.volumes.transformList(i, volume,
          volume.?emptyDir.?medium.orValue('') == 'Memory' && volume.emptyDir.?sizeLimit.orValue('0') == '0' && variables.memoryLimits.min() > 0, i)
    - name: podMemoryLimit
      expression: |-
        ([variables.lasting.map(i, variables.memoryLimits[i]).sum()] +
        variables.indexes.map(i, !(i in variables.lasting),
          variables.memoryLimits[i] + variables.lasting.map(j, j >= variables.firstInit && j < i, variables.memoryLimits[j]).sum())
        ).max()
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
      expression: variables.containers.all(c, c.imagePullPolicy == 'Always') && !has(object.spec.ephemeralContainers)
    - name: pullProbes
      expression: dyn(object.spec).?ephemeralContainers.orValue([]).filter(c, c.name == 'gleaner-qos')
    - name: badRequest
      expression: |-
        ['cpu', 'memory'].exists(r,
          variables.podRequests[?r].orValue('').startsWith('-') ||
          variables.requests.exists(i, list, r in list && (
            list[r].startsWith('-') ||
            r in variables.limits[i] && quantity(list[r]).isGreaterThan(quantity(variables.limits[i][r])))))
    - name: cpuExact
      expression: variables.requests.map(list, quantity(list.?cpu.orValue('0')).asApproximateFloat())
    - name: cpuPeak
      expression: |-
        ([variables.lasting.map(i, variables.cpuExact[i]).sum()] +
        variables.indexes.map(i, !(i in variables.lasting),
          variables.cpuExact[i] + variables.lasting.map(j, j >= variables.firstInit && j < i, variables.cpuExact[j]).sum())
        ).max()
    # What bounds the whole pod: its own request and limit, and the maximum of a LimitRange.
    - name: cpuCeilings
      expression: |-
        ([dyn(variables.podRequests), dyn(variables.podLimits)].map(list, has(list.cpu), string(list.cpu)) +
        variables.notes.map(note, note.startsWith('Pod.max.cpu.'), note.substring(size('Pod.max.cpu.')))
        ).map(q, quantity(q).asApproximateFloat() + 0.0005)
    - name: cpuOverCeiling
      expression: |-
        variables.cpuCeilings.exists(ceiling,
          variables.cpuPeak > ceiling || quantity(variables.podAsks.?cpu.orValue('0')).asApproximateFloat() > ceiling)
    - name: memoryExact
      expression: variables.requests.map(list, quantity(list.?memory.orValue('0')).asApproximateFloat())
    - name: memoryPeak
      expression: |-
        ([variables.lasting.map(i, variables.memoryExact[i]).sum()] +
        variables.indexes.map(i, !(i in variables.lasting),
          variables.memoryExact[i] + variables.lasting.map(j, j >= variables.firstInit && j < i, variables.memoryExact[j]).sum())
        ).max()
    # What bounds the whole pod: its own request and limit, and the maximum of a LimitRange.
    - name: memoryCeilings
      expression: |-
        ([dyn(variables.podRequests), dyn(variables.podLimits)].map(list, has(list.memory), string(list.memory)) +
        variables.notes.map(note, note.startsWith('Pod.max.memory.'), note.substring(size('Pod.max.memory.')))
        ).map(q, quantity(q).asApproximateFloat() + 0.0005)
    - name: memoryOverCeiling
      expression: |-
        variables.memoryCeilings.exists(ceiling,
          variables.memoryPeak > ceiling || quantity(variables.podAsks.?memory.orValue('0')).asApproximateFloat() > ceiling)
    # Huge pages need a request for CPU or memory, and the rewrite would give the first container one.
    - name: hugePagesAlone
      expression: |-
        variables.limits[0].exists(name, name.startsWith('hugepages-')) &&
        !has(variables.requests[0].cpu) && !has(variables.requests[0].memory)
    # The byte would stand for a request that a quota demands, or exceed a limit or a pod-level request of 0.
    - name: byteDoesNotFit
      expression: |-
        variables.keepsAByte && (
          variables.memoryStaysMissing && !has(variables.requests[0].memory) ||
          variables.limits[0].?memory.orValue('') == '0' ||
          variables.podRequests.?memory.orValue('') == '0' && !variables.podKeepsAByte)
    # Kubernetes takes 256 KiB of annotations, and the rewrite adds some.
    - name: annotationsAreFull
      expression: |-
        object.metadata.?annotations.orValue({}).transformList(key, value, size(key) + size(bytes(value))).sum() +
        size(variables.record) + 100 * (size(variables.answeredFiles) + size(variables.spaceReleased)) > 255 * 1024
    - name: staysAsWritten
      expression: |-
        variables.badRequest || variables.cpuOverCeiling || variables.memoryOverCeiling ||
        variables.hugePagesAlone || variables.byteDoesNotFit || variables.annotationsAreFull
    # A webhook may have changed the answer since the first pass.
    - name: eligible
      expression: |-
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
  mutations:
    # All steps make one patch, so that a pod is rewritten either wholly or not at all.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.secondPass ?
            variables.copiedInits.map(i, JSONPatch{op: 'remove', path: '/spec/initContainers/' + string(i)}) +
            (variables.copiedPodRequests ? [JSONPatch{op: 'remove', path: '/spec/resources'}] : []) +
            (!variables.mayAlwaysPull ? [] : [JSONPatch{
              op: 'add', path: '/spec/ephemeralContainers', value: [{'name': 'gleaner-qos', 'image': 'gleaner:dev', 'imagePullPolicy': 'IfNotPresent'}]
            }]) :
          !variables.eligible || variables.staysAsWritten ? [] :
          // Record the owner's requests.
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-requests', value: variables.record}] +
          // Move the requests. One that is missing would default to the limit, so they are lowered and not removed.
          variables.indexes.map(i, size(variables.requests[i]) == 0, JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests', value: {}}) +
          variables.indexes.map(i, size(variables.limits[i]) == 0, JSONPatch{op: 'add', path: variables.paths[i] + '/resources/limits', value: {}}) +
          variables.cpuMoved.map(i, JSONPatch{
            op: 'add', path: variables.paths[i] + '/resources/requests/gleaner.dev~1batch-cpu',
            value: string(variables.cpuBatch[i])
          }) +
          variables.cpuMoved.map(i, JSONPatch{
            op: 'add', path: variables.paths[i] + '/resources/limits/gleaner.dev~1batch-cpu',
            value: string(variables.cpuBatch[i])
          }) +
          variables.cpuLeft.transformList(i, left,
            left != variables.cpuRequested[i] || i in variables.cpuMoved && !variables.cpuStaysMissing,
            JSONPatch{
              op: 'add', path: variables.paths[i] + '/resources/requests/cpu',
              value: string(left) + 'm'
            }) +
          (has(variables.podRequests.cpu) && variables.cpuPodLeft == 0 ? [JSONPatch{op: 'add', path: '/spec/resources/requests/cpu', value: '0'}] : []) +
          variables.memoryMoved.map(i, JSONPatch{
            op: 'add', path: variables.paths[i] + '/resources/requests/gleaner.dev~1batch-memory',
            value: variables.memoryBatch[i] % 1048576 == 0 ? string(variables.memoryBatch[i] / 1048576) + 'Mi' : string(variables.memoryBatch[i])
          }) +
          variables.memoryMoved.map(i, JSONPatch{
            op: 'add', path: variables.paths[i] + '/resources/limits/gleaner.dev~1batch-memory',
            value: variables.memoryBatch[i] % 1048576 == 0 ? string(variables.memoryBatch[i] / 1048576) + 'Mi' : string(variables.memoryBatch[i])
          }) +
          variables.memoryLeft.transformList(i, left,
            left != variables.memoryRequested[i] || i in variables.memoryMoved && !variables.memoryStaysMissing,
            JSONPatch{
              op: 'add', path: variables.paths[i] + '/resources/requests/memory',
              value: left % 1048576 == 0 ? string(left / 1048576) + 'Mi' : string(left)
            }) +
          (has(variables.podRequests.memory) && variables.memoryPodLeft == 0 ? [JSONPatch{op: 'add', path: '/spec/resources/requests/memory', value: '0'}] : []) +
          (variables.keepsAByte ? [JSONPatch{op: 'add', path: '/spec/containers/0/resources/requests/memory', value: '1'}] : []) +
          (variables.podKeepsAByte ? [JSONPatch{op: 'add', path: '/spec/resources/requests/memory', value: '1'}] : []) +
          // Ask for a pod slot.
          (variables.hasSlot ? [] : [
            JSONPatch{op: 'add', path: '/spec/containers/0/resources/requests/gleaner.dev~1batch-pods', value: '1'},
            JSONPatch{op: 'add', path: '/spec/containers/0/resources/limits/gleaner.dev~1batch-pods', value: '1'}
          ]) +
          // Lower the priority, and record the owner's.
          (variables.priorityIsRecorded ? [] : [
            JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-priority', value: string(variables.ownPriority)},
            JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-priority-class', value: variables.ownClass}
          ]) +
          (!variables.getsClass ? [] : [
            JSONPatch{op: 'add', path: '/spec/priorityClassName', value: 'gleaner-best-effort'},
            JSONPatch{op: 'add', path: '/spec/priority', value: -1000000},
            JSONPatch{op: 'add', path: '/spec/preemptionPolicy', value: 'Never'}
          ]) +
          // Prefer the node with the fewest best-effort pods of this namespace.
          (variables.ownerChoseNodes ? [] :
            (has(object.spec.topologySpreadConstraints) ? [] : [JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints', value: []}]) +
            [JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints/-', value: {
              'topologyKey': dyn('kubernetes.io/hostname'),
              'maxSkew': dyn(variables.maxSkew),
              'whenUnsatisfiable': dyn('ScheduleAnyway'),
              'labelSelector': dyn({'matchLabels': {'hyperpilot.io/wclass': object.metadata.labels['hyperpilot.io/wclass']}})
            }}]) +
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
          }) +
          // Request no disk space, and record what the owner did.
          variables.spaceReleased.map(i, JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/ephemeral-storage', value: '0'}) +
          (size(variables.spaceReleased) == 0 ? [] : [JSONPatch{
            op: 'add', path: '/metadata/annotations/gleaner.dev~1original-space',
            value: variables.indexes.map(i, i in variables.spaceReleased, variables.names[i] + '=' + variables.spaceReleased[i]).join(',')
          }]) +
          // Make the pod BestEffort, or say why it is not.
          (variables.borrowsWeight != '' ? [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1borrows-weight', value: variables.borrowsWeight}] :
            object.metadata.?annotations[?'gleaner.dev/borrows-weight'].hasValue() ? [JSONPatch{op: 'remove', path: '/metadata/annotations/gleaner.dev~1borrows-weight'}] : []) +
          (!variables.getsBestEffort ? [] :
            (variables.hasPodLevel ? [] : [JSONPatch{op: 'add', path: '/spec/resources', value: {'requests': {'cpu': '0', 'memory': '0'}}}]) +
            variables.unsizedVolumes.map(i, JSONPatch{
              op: 'add', path: '/spec/volumes/%d/emptyDir/sizeLimit'.format([i]), value: variables.podMemoryLimit % 1048576 == 0 ? string(variables.podMemoryLimit / 1048576) + 'Mi' : string(variables.podMemoryLimit)
            })) +
          (!variables.getsBestEffort || !variables.needsInit ? [] :
            (size(variables.containers) > variables.firstInit ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}]) +
            [JSONPatch{op: 'add', path: '/spec/initContainers/-', value: {
              'name': dyn('gleaner-qos'),
              'image': dyn('gleaner:dev'),
              'imagePullPolicy': dyn((variables.pullProbes.map(probe, string(probe.imagePullPolicy)) + ['IfNotPresent'])[0]),
              'command': dyn(['/gleaner', 'version']),
              'securityContext': dyn({
                'runAsNonRoot': dyn(true), 'runAsUser': dyn(variables.initUser),
                'allowPrivilegeEscalation': dyn(false), 'readOnlyRootFilesystem': dyn(true), 'capabilities': dyn({'drop': ['ALL']}),
                ?'seccompProfile': variables.initHasSeccomp ? optional.of(dyn({'type': 'RuntimeDefault'})) : optional.none()
              })
            }}])
    # This runs even if the rewrite has failed.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          (variables.secondPass && size(variables.pullProbes) > 0 ? [JSONPatch{op: 'remove', path: '/spec/ephemeralContainers'}] : []) +
          (variables.secondPass ?
            variables.notes.map(note, JSONPatch{op: 'remove', path: '/metadata/labels/rewrite.gleaner.dev~1' + note}) :
            [JSONPatch{op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1begun', value: ''}])
---
# A node whose agent has ended takes no more placed pods. The agent is a device plugin with one device, so its kubelet
# reports its end within ten seconds. This takes the node's offers out of that report.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-presence
  labels:
    app.kubernetes.io/name: gleaner
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes/status]
  matchConditions:
    - name: agent-was-alive
      expression: "dyn(oldObject.status).?allocatable[?'gleaner.dev/agent'].orValue('0') != '0'"
    - name: agent-has-ended
      expression: "dyn(object.status).?allocatable[?'gleaner.dev/agent'].orValue('0') == '0'"
  variables:
    - name: offers
      expression: "['gleaner.dev/batch-cpu', 'gleaner.dev/batch-memory', 'gleaner.dev/batch-pods']"
  # An offer is removed, and not set to 0: a kubelet that restarts fails the pods that ask for more than the Node has of
  # a resource, but passes over one that it lacks.
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.offers.map(name, name in dyn(object.status).capacity,
          JSONPatch{op: 'remove', path: '/status/capacity/' + jsonpatch.escapeKey(name)})
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.offers.map(name, name in dyn(object.status).allocatable,
          JSONPatch{op: 'remove', path: '/status/allocatable/' + jsonpatch.escapeKey(name)})
---
# Tells gleaner-placement of each ValidatingAdmissionPolicy that sees the pod after the rewrite, and so might refuse
# it in the BestEffort class. The note is named after the kind, and its value is the object's name.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-policies
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy}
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
  matchConditions:
    # A pod that has notes matches in any case, so that they are taken off again.
    - name: is-eligible
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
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
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
          .namespace('gleaner').name('gleaner').check('get').allowed()
    # This spares the others the cost of a mutation.
    - name: sees-new-pods
      expression: |-
        size(
          [dyn(params).spec].map(spec,
            !spec.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed') &&
            (spec.?validations.orValue([]) + spec.?variables.orValue([])).exists(part, part.expression.matches('initContainers|qosClass|spec.{1,3}resources')),
            spec.matchConstraints)
          .filter(hook, hook.?resourceRules.orValue([]).exists(rule,
            rule.operations.exists(operation, operation in ['CREATE', '*']) &&
            rule.apiGroups.exists(group, group in ['', '*']) &&
            rule.resources.exists(resource, resource in ['pods', 'pods/*', '*', '*/*'])))
        ) > 0
  variables:
    - name: hooks
      expression: |-
        [dyn(params).spec].map(spec,
          !spec.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed') &&
          (spec.?validations.orValue([]) + spec.?variables.orValue([])).exists(part, part.expression.matches('initContainers|qosClass|spec.{1,3}resources')),
          spec.matchConstraints)
        .filter(hook, hook.?resourceRules.orValue([]).exists(rule,
          rule.operations.exists(operation, operation in ['CREATE', '*']) &&
          rule.apiGroups.exists(group, group in ['', '*']) &&
          rule.resources.exists(resource, resource in ['pods', 'pods/*', '*', '*/*'])))
    - name: seesThisPod
      expression: |-
        variables.hooks.exists(hook,
          hook.?objectSelector.orValue({}).?matchLabels.orValue({}).all(key, value, key in object.metadata.labels && object.metadata.labels[key] == value) &&
          hook.?objectSelector.orValue({}).?matchExpressions.orValue([]).all(e,
            (e.key in object.metadata.labels && (!has(e.values) || object.metadata.labels[e.key] in e.values)) == (e.operator in ['In', 'Exists'])) &&
          hook.?namespaceSelector.orValue({}).?matchLabels.orValue({}).all(key, value, key in namespaceObject.metadata.labels && namespaceObject.metadata.labels[key] == value) &&
          hook.?namespaceSelector.orValue({}).?matchExpressions.orValue([]).all(e,
            (e.key in namespaceObject.metadata.labels && (!has(e.values) || namespaceObject.metadata.labels[e.key] in e.values)) == (e.operator in ['In', 'Exists'])))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.seesThisPod ? [] : [JSONPatch{
            op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1ValidatingAdmissionPolicy',
            value: dyn(params).metadata.name.find('^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?')
          }]
---
# Tells gleaner-placement of each ValidatingWebhookConfiguration that sees the pod after the rewrite, and so might refuse
# it in the BestEffort class. The note is named after the kind, and its value is the object's name.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-validators
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration}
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
  matchConditions:
    # A pod that has notes matches in any case, so that they are taken off again.
    - name: is-eligible
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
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
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
          .namespace('gleaner').name('gleaner').check('get').allowed()
    # This spares the others the cost of a mutation.
    - name: sees-new-pods
      expression: |-
        size(
          dyn(params).?webhooks.orValue([]).filter(hook,
            !hook.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed'))
          .filter(hook, hook.?rules.orValue([]).exists(rule,
            rule.operations.exists(operation, operation in ['CREATE', '*']) &&
            rule.apiGroups.exists(group, group in ['', '*']) &&
            rule.resources.exists(resource, resource in ['pods', 'pods/*', '*', '*/*'])))
        ) > 0
  variables:
    - name: hooks
      expression: |-
        dyn(params).?webhooks.orValue([]).filter(hook,
          !hook.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed'))
        .filter(hook, hook.?rules.orValue([]).exists(rule,
          rule.operations.exists(operation, operation in ['CREATE', '*']) &&
          rule.apiGroups.exists(group, group in ['', '*']) &&
          rule.resources.exists(resource, resource in ['pods', 'pods/*', '*', '*/*'])))
    - name: seesThisPod
      expression: |-
        variables.hooks.exists(hook,
          hook.?objectSelector.orValue({}).?matchLabels.orValue({}).all(key, value, key in object.metadata.labels && object.metadata.labels[key] == value) &&
          hook.?objectSelector.orValue({}).?matchExpressions.orValue([]).all(e,
            (e.key in object.metadata.labels && (!has(e.values) || object.metadata.labels[e.key] in e.values)) == (e.operator in ['In', 'Exists'])) &&
          hook.?namespaceSelector.orValue({}).?matchLabels.orValue({}).all(key, value, key in namespaceObject.metadata.labels && namespaceObject.metadata.labels[key] == value) &&
          hook.?namespaceSelector.orValue({}).?matchExpressions.orValue([]).all(e,
            (e.key in namespaceObject.metadata.labels && (!has(e.values) || namespaceObject.metadata.labels[e.key] in e.values)) == (e.operator in ['In', 'Exists'])))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.seesThisPod ? [] : [JSONPatch{
            op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1ValidatingWebhookConfiguration',
            value: dyn(params).metadata.name.find('^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?')
          }]
---
# Tells gleaner-placement of each MutatingWebhookConfiguration that sees the pod after the rewrite, and so might refuse
# it in the BestEffort class. The note is named after the kind, and its value is the object's name.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-mutators
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration}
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
  matchConditions:
    # A pod that has notes matches in any case, so that they are taken off again.
    - name: is-eligible
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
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
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
          .namespace('gleaner').name('gleaner').check('get').allowed()
    # This spares the others the cost of a mutation.
    - name: sees-new-pods
      expression: |-
        size(
          dyn(params).?webhooks.orValue([]).filter(hook,
            hook.?reinvocationPolicy.orValue('') == 'IfNeeded' &&
            !hook.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed'))
          .filter(hook, hook.?rules.orValue([]).exists(rule,
            rule.operations.exists(operation, operation in ['CREATE', '*']) &&
            rule.apiGroups.exists(group, group in ['', '*']) &&
            rule.resources.exists(resource, resource in ['pods', 'pods/*', '*', '*/*'])))
        ) > 0
  variables:
    - name: hooks
      expression: |-
        dyn(params).?webhooks.orValue([]).filter(hook,
          hook.?reinvocationPolicy.orValue('') == 'IfNeeded' &&
          !hook.?matchConditions.orValue([]).exists(condition, condition.name == 'not-placed'))
        .filter(hook, hook.?rules.orValue([]).exists(rule,
          rule.operations.exists(operation, operation in ['CREATE', '*']) &&
          rule.apiGroups.exists(group, group in ['', '*']) &&
          rule.resources.exists(resource, resource in ['pods', 'pods/*', '*', '*/*'])))
    - name: seesThisPod
      expression: |-
        variables.hooks.exists(hook,
          hook.?objectSelector.orValue({}).?matchLabels.orValue({}).all(key, value, key in object.metadata.labels && object.metadata.labels[key] == value) &&
          hook.?objectSelector.orValue({}).?matchExpressions.orValue([]).all(e,
            (e.key in object.metadata.labels && (!has(e.values) || object.metadata.labels[e.key] in e.values)) == (e.operator in ['In', 'Exists'])) &&
          hook.?namespaceSelector.orValue({}).?matchLabels.orValue({}).all(key, value, key in namespaceObject.metadata.labels && namespaceObject.metadata.labels[key] == value) &&
          hook.?namespaceSelector.orValue({}).?matchExpressions.orValue([]).all(e,
            (e.key in namespaceObject.metadata.labels && (!has(e.values) || namespaceObject.metadata.labels[e.key] in e.values)) == (e.operator in ['In', 'Exists'])))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.seesThisPod ? [] : [JSONPatch{
            op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1MutatingWebhookConfiguration',
            value: dyn(params).metadata.name.find('^[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?')
          }]
---
# Tells gleaner-placement of each LimitRange's bounds on requests, in notes such as Container.min.cpu.250m.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-ranges
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: LimitRange}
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
  matchConditions:
    # A pod that has notes matches in any case, so that they are taken off again.
    - name: is-eligible
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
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
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
          .namespace('gleaner').name('gleaner').check('get').allowed()
  variables:
    - name: ranges
      expression: dyn(params).spec.?limits.orValue([]).filter(range, range.type in ['Container', 'Pod'])
    - name: boundsSpace
      expression: |-
        variables.ranges.exists(range,
          range.?min[?'ephemeral-storage'].hasValue() || range.?maxLimitRequestRatio[?'ephemeral-storage'].hasValue())
    # Such a range refuses a container that has no limit or no request, of whichever resource.
    - name: boundsContainers
      expression: |-
        variables.ranges.exists(range, range.type == 'Container' && (has(range.min) || has(range.max) || has(range.maxLimitRequestRatio)))
    - name: notes
      expression: |-
        variables.ranges.map(range, range.?min.?cpu.hasValue(), range.type + '.min.cpu.' + range.min.cpu) +
        variables.ranges.map(range, range.?min.?memory.hasValue(), range.type + '.min.memory.' + range.min.memory) +
        variables.ranges.map(range, range.?max.?cpu.hasValue(), range.type + '.max.cpu.' + range.max.cpu) +
        variables.ranges.map(range, range.?max.?memory.hasValue(), range.type + '.max.memory.' + range.max.memory) +
        variables.ranges.map(range, range.?maxLimitRequestRatio.?cpu.hasValue(), range.type + '.maxLimitRequestRatio.cpu.' + range.maxLimitRequestRatio.cpu) +
        variables.ranges.map(range, range.?maxLimitRequestRatio.?memory.hasValue(), range.type + '.maxLimitRequestRatio.memory.' + range.maxLimitRequestRatio.memory) +
        (variables.boundsContainers ? ['range.containers'] : []) +
        (variables.boundsSpace ? ['space.counts'] : [])
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.notes.map(note, JSONPatch{op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1' + note, value: ''})
---
# Tells gleaner-placement what it must leave as it is, for each ResourceQuota to judge the pod as it did before.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-quotas
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: v1, kind: ResourceQuota}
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
  matchConditions:
    # A pod that has notes matches in any case, so that they are taken off again.
    - name: is-eligible
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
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
    # The agents' Role goes with their namespace. A policy that an uninstall has left behind then does nothing.
    - name: gleaner-is-installed
      expression: |-
        'rewrite.gleaner.dev/begun' in object.metadata.labels ||
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
          .namespace('gleaner').name('gleaner').check('get').allowed()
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
        variables.classes.map(class, variables.countsByClass, 'quota.class.' + class.find('^[-a-z0-9.]{0,40}') + '.counts')
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.notes.map(note, JSONPatch{op: 'add', path: '/metadata/labels/rewrite.gleaner.dev~1' + note, value: ''})
---
# A second `kubectl apply` of a bare Pod sets all that was rewritten back, and Kubernetes forbids such a change.
# Where an update has just what the owner first wrote, this restores what is stored. A real change is still refused.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-updates
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  # A pod stays rewritten when its namespace opts out, so this covers every namespace.
  matchConstraints:
    objectSelector:
      matchExpressions:
        - {key: hyperpilot.io/wclass, operator: Exists}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/ephemeralcontainers]
  matchConditions:
    - name: was-rewritten
      expression: |-
        [object, oldObject].all(pod, pod.metadata.?annotations[?'gleaner.dev/original-requests'].hasValue())
    - name: may-undo-the-rewrite
      expression: |-
        object.spec != oldObject.spec ||
        object.metadata.annotations[?'gleaner.dev/original-priority'] != oldObject.metadata.annotations[?'gleaner.dev/original-priority']
  variables:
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
    # The cpu that the owner requested for each container, even if that has been moved already.
    - name: cpuWritten
      expression: |-
        variables.indexes.map(i,
          'gleaner.dev/batch-cpu' in variables.limits[i] && variables.names[i] in variables.recorded ?
          variables.recorded[variables.names[i]] : variables.requests[i]
        ).map(asks, has(asks.cpu) ? int(quantity(asks.cpu).asApproximateFloat() * 1000.0 + 0.9995) : 0)
    # The memory that the owner requested for each container, even if that has been moved already.
    - name: memoryWritten
      expression: |-
        variables.indexes.map(i,
          'gleaner.dev/batch-memory' in variables.limits[i] && variables.names[i] in variables.recorded ?
          variables.recorded[variables.names[i]] : variables.requests[i]
        ).map(asks, has(asks.memory) ? int(quantity(asks.memory).asApproximateFloat() + 0.9995) : 0)
    - name: stored
      expression: dyn(oldObject.spec.containers + oldObject.spec.?initContainers.orValue([]))
    - name: storedPriority
      expression: oldObject.metadata.annotations[?'gleaner.dev/original-priority'].orValue('')
    - name: storedClass
      expression: oldObject.metadata.annotations[?'gleaner.dev/original-priority-class'].orValue('')
    - name: storedSpace
      expression: oldObject.metadata.annotations[?'gleaner.dev/original-space'].orValue('').split(',')
    - name: hasPlacedClass
      expression: oldObject.spec.?priorityClassName.orValue('') == 'gleaner-best-effort' && variables.storedPriority != ''
    # A release that recorded no priority left the references to requests in place.
    - name: wasAnswered
      expression: variables.storedPriority != ''
    # A new ephemeral container can ask for the request of another container.
    - name: readers
      expression: |-
        [
          variables.containers.transformMapEntry(i, c, variables.wasAnswered, {variables.paths[i]: c}),
          dyn(object.spec).?ephemeralContainers.orValue([]).transformMapEntry(i, c,
            i >= size(oldObject.spec.?ephemeralContainers.orValue([])), {'/spec/ephemeralContainers/' + string(i): c})
        ].transformMapEntry(_, containers, containers)
    - name: volumes
      expression: |-
        variables.wasAnswered ? dyn(object.spec).?volumes.orValue([]) : []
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
    # The kubelet divides the request, and rounds up.
    - name: cpuAnswers
      expression: |-
        variables.questions.transformMap(path, q,
          q.resource == 'requests.cpu' && q.container in variables.names && q.divisor.matches('^1m?$'),
          [int(quantity(q.divisor).asApproximateFloat() * 1000.0 + 0.9995)].map(divisor,
            string((variables.cpuWritten[variables.names.indexOf(q.container)] + divisor - 1) / divisor))[0])
    # The kubelet divides the request, and rounds up.
    - name: memoryAnswers
      expression: |-
        variables.questions.transformMap(path, q,
          q.resource == 'requests.memory' && q.container in variables.names && q.divisor.matches('^1([kMGTPE]|[KMGTPE]i)?$'),
          [int(quantity(q.divisor).asApproximateFloat() + 0.9995)].map(divisor,
            string((variables.memoryWritten[variables.names.indexOf(q.container)] + divisor - 1) / divisor))[0])
    - name: answers
      expression: |-
        [variables.cpuAnswers, variables.memoryAnswers].transformMapEntry(_, answers, answers)
    - name: answeredEnv
      expression: variables.answers.filter(path, path in variables.envRefs)
    - name: answeredFiles
      expression: variables.answers.filter(path, path in variables.fileRefs)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          // Restore the requests for cpu.
          variables.indexes.map(i,
            has(variables.requests[i].cpu) && variables.requests[i].?cpu == variables.recorded[?variables.names[i]].?cpu,
            JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/cpu', value: variables.stored[i].resources.requests.cpu}) +
          (has(variables.podRequests.cpu) && variables.podRequests.?cpu == variables.recorded[?'(pod)'].?cpu ?
            [JSONPatch{op: 'add', path: '/spec/resources/requests/cpu', value: dyn(oldObject.spec).resources.requests.cpu}] : []) +
          // Restore the requests for memory.
          variables.indexes.map(i,
            has(variables.requests[i].memory) && variables.requests[i].?memory == variables.recorded[?variables.names[i]].?memory,
            JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/memory', value: variables.stored[i].resources.requests.memory}) +
          (has(variables.podRequests.memory) && variables.podRequests.?memory == variables.recorded[?'(pod)'].?memory ?
            [JSONPatch{op: 'add', path: '/spec/resources/requests/memory', value: dyn(oldObject.spec).resources.requests.memory}] : []) +
          // Restore the requests for disk space.
          variables.indexes.map(i,
            variables.names[i] + '=' + variables.requests[i][?'ephemeral-storage'].orValue('') in variables.storedSpace,
            JSONPatch{op: 'add', path: variables.paths[i] + '/resources/requests/ephemeral-storage', value: '0'}) +
          // Restore the priority.
          (variables.hasPlacedClass && object.spec.?priorityClassName.orValue('') in [variables.storedClass, 'gleaner-best-effort'] ? [
            JSONPatch{op: 'add', path: '/spec/priorityClassName', value: oldObject.spec.priorityClassName},
            JSONPatch{op: 'add', path: '/spec/preemptionPolicy', value: oldObject.spec.preemptionPolicy}
          ] : []) +
          (variables.hasPlacedClass && string(object.spec.?priority.orValue(0)) == variables.storedPriority ?
            [JSONPatch{op: 'add', path: '/spec/priority', value: oldObject.spec.priority}] : []) +
          (variables.hasPlacedClass ?
            [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-priority', value: variables.storedPriority}] : []) +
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-presence
  labels:
    app.kubernetes.io/name: gleaner
spec:
  policyName: gleaner-presence
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement-policies
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement-policies
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement-validators
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement-validators
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement-mutators
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement-mutators
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement-ranges
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement-ranges
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement-quotas
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement-quotas
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-placement-updates
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement-updates
