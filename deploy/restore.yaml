# Gives back what an agent that was killed left held, and takes its label and resource off the Node,
# once, on every node. Remove the agent first.
#
#   kubectl apply -f restore.yaml
#   kubectl -n gleaner-restore rollout status daemonset gleaner-restore
#   kubectl delete -f restore.yaml
#
# "make manifest" writes the admission policy and its binding from the chart's. Edit the rest here.
apiVersion: v1
kind: Namespace
metadata:
  name: gleaner-restore
  labels:
    # The pod is not privileged, but only this level allows hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gleaner-restore
  namespace: gleaner-restore
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gleaner-restore
rules:
  # A pod's own values are worked out from its spec where the ledger does not have them.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # The policy below, which is the agent's own, confines this. It knows the account by the last verb.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch, gleaner-confined]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # OpenShift admits a pod with host paths and its own SELinux type only with this.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gleaner-restore
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gleaner-restore
subjects:
  - kind: ServiceAccount
    name: gleaner-restore
    namespace: gleaner-restore
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gleaner-restore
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
        request.userInfo.username == 'system:serviceaccount:gleaner-restore:gleaner-restore' ||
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gleaner-restore
spec:
  policyName: gleaner-restore
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gleaner-restore
  namespace: gleaner-restore
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gleaner-restore
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gleaner-restore
    spec:
      serviceAccountName: gleaner-restore
      enableServiceLinks: false
      # It has no priority class: a critical pod would preempt a service on a node without a free slot.
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # The pod becomes ready only once this has succeeded.
      initContainers:
        - name: restore
          image: gleaner:dev
          imagePullPolicy: IfNotPresent
          args: [restore, --cgroupfs=/host/sys/fs/cgroup]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            # The root, since the runtime's socket can be anywhere, and to mount a folder that a node
            # lacks would make it. For a socket that is not found, set GLEANER_RUNTIME_ENDPOINT as the agent had it.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: cgroup, mountPath: /host/sys/fs/cgroup}
            - {name: state, mountPath: /run/gleaner}
      containers:
        - name: done
          image: gleaner:dev
          imagePullPolicy: IfNotPresent
          args: [pause]
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: host
          hostPath: {path: /, type: Directory}
        - name: state
          hostPath: {path: /run/gleaner, type: DirectoryOrCreate}
