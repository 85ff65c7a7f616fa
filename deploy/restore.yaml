# Gives back what an agent that was killed left held, once, on every node. Remove the agent first.
#
#   kubectl apply -f restore.yaml
#   kubectl -n gleaner-restore rollout status daemonset gleaner-restore
#   kubectl delete -f restore.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: gleaner-restore
  labels:
    # The pod is not privileged, but only this level allows hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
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
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: system-node-critical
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
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: cgroup, mountPath: /host/sys/fs/cgroup}
            - {name: run, mountPath: /host/run, readOnly: true, mountPropagation: HostToContainer}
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
        - name: run
          hostPath: {path: /run, type: Directory}
        - name: state
          hostPath: {path: /run/gleaner, type: DirectoryOrCreate}
