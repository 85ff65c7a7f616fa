# A Job that waits its turn, and then runs on reclaimed capacity. If it cannot wait, name the queue "deadline".
apiVersion: batch/v1
kind: Job
metadata:
  generateName: queued-
  labels:
    kueue.x-k8s.io/queue-name: batch
spec:
  backoffLimit: 10
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
  template:
    metadata:
      labels:
        hyperpilot.io/wclass: BE
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, "head -c 100000000 /dev/zero | sha256sum"]
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
