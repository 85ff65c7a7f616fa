# A best-effort Job that goes to a node with CPU to spare, if there is one: kubectl create -f job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: batch-
spec:
  # Outside the agent's eviction.namespaces, a kill for a service's memory looks like the pod's own
  # OOM: exit code 137, and no condition. So both are retried, but only this often.
  backoffLimit: 10
  podFailurePolicy:
    rules:
      # A disruption is not the Job's fault, and does not count against backoffLimit. An eviction is
      # one. In eviction.namespaces, so is a kill for memory.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      # Any other failure is the program's own. Remove this rule to retry those too.
      - action: FailJob
        onExitCodes: {containerName: main, operator: NotIn, values: [137]}
  template:
    metadata:
      labels:
        hyperpilot.io/wclass: BE
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      affinity:
        nodeAffinity:
          # Never make this required: a kubelet that restarts fails the running pods that no longer match.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  # NotIn, so that a node without the label is not avoided.
                  - {key: hyperpilot.io/be-enabled, operator: NotIn, values: ["false"]}
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, "head -c 4000000000 /dev/zero | sha256sum"]
          resources:
            # A ResourceQuota can demand all four, and a LimitRange fills in those that are missing.
            # With a CPU request of 0, the pod takes nothing from what services can be given. The other
            # three make it Burstable, unless it is placed: see "The mixed node" in docs/how-it-works.md.
            # Of pods with one priority, the one furthest over its memory request is killed first.
            # Under placement, request what the work needs: see docs/placement.md.
            requests: {cpu: "0", memory: 32Mi}
            limits:
              # All that the work can use: Gleaner never gives a container more than its limit.
              cpu: "2"
              memory: 64Mi
