# Gleaner with placement, all in one, in place of daemonset.yaml: kubectl apply -f placement.yaml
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
# The value is below every service's, and below the cutoff of -10 under which Cluster Autoscaler buys no node for a pod.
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
    # docs/configuration.md has every key.
    # bestEffort adds to the pods labelled hyperpilot.io/wclass=BE.
    # cpu.targetUtilization: auto is 97%; less where there is no idle class.
    # eviction.namespaces also needs a Role in each, which the Helm chart makes.
    mode: enforce
    bestEffort:
      excludeNamespaces:
      - kube-system
      excludeSelectors:
      - spark-role=driver
      namespaces: []
      priorityClasses: []
      qosBestEffort: false
      selectors: []
    cluster:
      batchCPU: true
      batchMemory: true
      events: true
      nodeLabel: true
    cpu:
      admissionDelay: 5s
      idlePriority: true
      interval: 1s
      maxQuota: 95%
      minQuota: 5%
      mixedGuard: true
      period: 100ms
      targetUtilization: auto
    eviction:
      namespaces: []
    slo:
      namespaces: []
    stats:
      containerInterval: 10s
      hpContainers: false
      podMetrics: false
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
# Turns a best-effort pod's requests into batch resources. docs/placement.md says what it does and leaves alone.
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
  # For the sidecars that webhooks add.
  reinvocationPolicy: IfNeeded
  # It runs once without parameters, and once for each LimitRange of the namespace, in no fixed order.
  # Whichever run is first moves the requests, and a later one only raises them to what its LimitRange demands.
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
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
        .namespace('gleaner').name('gleaner').check('get').allowed()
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
        ?'cpu': variables.podRequests.?cpu.or(variables.requests.exists(r, has(r.cpu)) ?
        optional.none() : dyn(object.spec).?resources.?limits.?cpu),
        ?'memory': variables.podRequests.?memory.or(variables.requests.exists(r, has(r.memory)) ?
        optional.none() : dyn(object.spec).?resources.?limits.?memory)
        }
    - name: ranges
      expression: "params == null ? [] : dyn(params).spec.limits.filter(l, l.type in ['Container', 'Pod'])"
    - name: cpuFresh
      expression: "!variables.limits.exists(l, 'gleaner.dev/batch-cpu' in l)"
    - name: cpuRequests
      expression: "variables.requests.map(r, has(r.cpu) ? int(quantity(r.cpu).asApproximateFloat() * 1000.0 + 0.999) : 0)"
    # What the pod asks for beyond its containers, or the default, goes to the first of them.
    - name: cpuRest
      expression: >-
        !variables.cpuFresh ? 0 : variables.podAsks.?cpu.orValue('0') != '0' ?
        int(quantity(variables.podAsks.cpu).asApproximateFloat() * 1000.0 + 0.999) - variables.lasting.map(i, variables.cpuRequests[i]).sum() :
        variables.cpuRequests.exists(n, n > 0) ? 0 : 100
    - name: cpuBatch
      expression: >-
        variables.indexes.map(i, 'gleaner.dev/batch-cpu' in variables.limits[i] ? quantity(variables.limits[i]['gleaner.dev/batch-cpu']).asInteger() :
        variables.cpuRequests[i] + (i == 0 && variables.cpuRest > 0 ? variables.cpuRest : 0))
    - name: cpuMoved
      expression: "variables.indexes.filter(i, variables.cpuBatch[i] > 0 && !('gleaner.dev/batch-cpu' in variables.limits[i]))"
    - name: cpuRanges
      expression: "variables.ranges.filter(l, l.?min.?cpu.hasValue() || l.?maxLimitRequestRatio.?cpu.hasValue())"
    # The request that stays: the least that the LimitRange takes. A ratio for the whole pod leaves it as it was.
    - name: cpuKept
      expression: >-
        variables.indexes.map(i, size(variables.cpuRanges) == 0 ? 0 :
        [has(variables.limits[i].cpu) ? int(quantity(variables.limits[i].cpu).asApproximateFloat() * 1000.0 + 0.999) : variables.cpuBatch[i]].map(limit,
        [limit, variables.cpuBatch[i], variables.cpuRanges.map(l, [
        int(quantity(l.?min.?cpu.orValue('0')).asApproximateFloat() * 1000.0 + 0.999),
        !l.?maxLimitRequestRatio.?cpu.hasValue() ? 0 : l.type == 'Pod' ? limit :
        int(double(limit) / quantity(l.maxLimitRequestRatio.cpu).asApproximateFloat()) + 1
        ].max()).max()].min())[0])
    - name: memoryFresh
      expression: "!variables.limits.exists(l, 'gleaner.dev/batch-memory' in l)"
    - name: memoryRequests
      expression: "variables.requests.map(r, has(r.memory) ? int(quantity(r.memory).asApproximateFloat() * 1.0 + 0.999) : 0)"
    # What the pod asks for beyond its containers, or the default, goes to the first of them.
    - name: memoryRest
      expression: >-
        !variables.memoryFresh ? 0 : variables.podAsks.?memory.orValue('0') != '0' ?
        int(quantity(variables.podAsks.memory).asApproximateFloat() * 1.0 + 0.999) - variables.lasting.map(i, variables.memoryRequests[i]).sum() :
        variables.memoryRequests.exists(n, n > 0) ? 0 : 134217728
    - name: memoryBatch
      expression: >-
        variables.indexes.map(i, 'gleaner.dev/batch-memory' in variables.limits[i] ? quantity(variables.limits[i]['gleaner.dev/batch-memory']).asInteger() :
        variables.memoryRequests[i] + (i == 0 && variables.memoryRest > 0 ? variables.memoryRest : 0))
    - name: memoryMoved
      expression: "variables.indexes.filter(i, variables.memoryBatch[i] > 0 && !('gleaner.dev/batch-memory' in variables.limits[i]))"
    - name: memoryRanges
      expression: "variables.ranges.filter(l, l.?min.?memory.hasValue() || l.?maxLimitRequestRatio.?memory.hasValue())"
    # The request that stays: the least that the LimitRange takes. A ratio for the whole pod leaves it as it was.
    - name: memoryKept
      expression: >-
        variables.indexes.map(i, size(variables.memoryRanges) == 0 ? 0 :
        [has(variables.limits[i].memory) ? int(quantity(variables.limits[i].memory).asApproximateFloat() * 1.0 + 0.999) : variables.memoryBatch[i]].map(limit,
        [limit, variables.memoryBatch[i], variables.memoryRanges.map(l, [
        int(quantity(l.?min.?memory.orValue('0')).asApproximateFloat() * 1.0 + 0.999),
        !l.?maxLimitRequestRatio.?memory.hasValue() ? 0 : l.type == 'Pod' ? limit :
        int(double(limit) / quantity(l.maxLimitRequestRatio.memory).asApproximateFloat()) + 1
        ].max()).max()].min())[0])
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
          variables.cpuMoved.map(i, JSONPatch{op: 'add', path: variables.paths[i] + 'limits/gleaner.dev~1batch-cpu', value: string(variables.cpuBatch[i])}) +
          variables.cpuMoved.map(i, JSONPatch{op: 'copy', path: variables.paths[i] + 'requests/gleaner.dev~1batch-cpu',
          from: variables.paths[i] + 'limits/gleaner.dev~1batch-cpu'}) +
          variables.indexes.map(i, i in variables.cpuMoved || variables.cpuKept[i] > variables.cpuRequests[i],
          JSONPatch{op: 'add', path: variables.paths[i] + 'requests/cpu', value: string(variables.cpuKept[i]) + 'm'}) +
          (!has(variables.podRequests.cpu) ? [] : size(variables.cpuRanges) == 0 ?
          (variables.cpuFresh ? [JSONPatch{op: 'add', path: '/spec/resources/requests/cpu', value: '0'}] : []) :
          variables.podRequests.cpu != '0' ? [] : [JSONPatch{op: 'add', path: '/spec/resources/requests/cpu',
          value: string(variables.lasting.map(i, variables.cpuBatch[i]).sum()) + 'm'}]) +
          variables.memoryMoved.map(i, JSONPatch{op: 'add', path: variables.paths[i] + 'limits/gleaner.dev~1batch-memory', value: variables.memoryBatch[i] % 1048576 == 0 ? string(variables.memoryBatch[i] / 1048576) + 'Mi' : string(variables.memoryBatch[i])}) +
          variables.memoryMoved.map(i, JSONPatch{op: 'copy', path: variables.paths[i] + 'requests/gleaner.dev~1batch-memory',
          from: variables.paths[i] + 'limits/gleaner.dev~1batch-memory'}) +
          variables.indexes.map(i, i in variables.memoryMoved || variables.memoryKept[i] > variables.memoryRequests[i],
          JSONPatch{op: 'add', path: variables.paths[i] + 'requests/memory', value: string(variables.memoryKept[i]) + ''}) +
          (!has(variables.podRequests.memory) ? [] : size(variables.memoryRanges) == 0 ?
          (variables.memoryFresh ? [JSONPatch{op: 'add', path: '/spec/resources/requests/memory', value: '0'}] : []) :
          variables.podRequests.memory != '0' ? [] : [JSONPatch{op: 'add', path: '/spec/resources/requests/memory',
          value: string(variables.lasting.map(i, variables.memoryBatch[i]).sum()) + ''}]) +
          (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/gleaner.dev~1original-requests', value: '{' +
          ((size(variables.recorded) > 2 ? [variables.recorded.substring(1, size(variables.recorded) - 1)] : []) + variables.originals).join(',') + '}'}]
---
# Without limits, a rewritten pod is of the BestEffort QoS class. Where a quota counts that class, and may refuse
# the pod, this leaves it a request of one byte.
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
  # It may come before the rewrite.
  reinvocationPolicy: IfNeeded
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: gleaner-placement-priority
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass}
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
        authorizer.serviceAccount('gleaner', 'gleaner').group('apps').resource('daemonsets')
        .namespace('gleaner').name('gleaner').check('get').allowed()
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
  name: gleaner-placement-ranges
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement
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
  name: gleaner-placement-priority
  labels:
    app.kubernetes.io/name: gleaner
  annotations:
    argocd.argoproj.io/sync-wave: "1"
spec:
  policyName: gleaner-placement-priority
  paramRef: {name: gleaner-best-effort, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: gleaner-presence
  labels:
    app.kubernetes.io/name: gleaner
spec:
  policyName: gleaner-presence
