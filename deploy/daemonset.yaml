# Gleaner, all in one, for Kubernetes 1.30 or later: kubectl apply -f daemonset.yaml
# Deleting it releases every pod. docs/install.md explains the parts.
# Generated from deploy/chart by "make manifest".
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
            - {name: state, mountPath: /run/gleaner}
            # A directory too: the kubelet never updates a file that is mounted by itself.
            - {name: config, mountPath: /etc/gleaner/config, readOnly: true}
            - {name: influx, mountPath: /etc/gleaner/influx, readOnly: true}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: run
          hostPath: {path: /run, type: Directory}
        - name: state
          hostPath: {path: /run/gleaner, type: DirectoryOrCreate}
        # Optional, so that the agent starts without it, from the last good config.
        - name: config
          configMap: {name: gleaner, optional: true}
        - name: influx
          secret: {secretName: gleaner-influx, optional: true}
