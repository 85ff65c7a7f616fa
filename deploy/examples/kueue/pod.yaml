# A plain pod that waits its turn. If it cannot wait, name the queue "ordinary", and add gleaner.dev/reclaim: "false".
apiVersion: v1
kind: Pod
metadata:
  generateName: queued-
  labels:
    hyperpilot.io/wclass: BE
    kueue.x-k8s.io/queue-name: batch
    kueue.x-k8s.io/priority-class: normal
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: busybox:1.37
      command: [sh, -c, "head -c 100000000 /dev/zero | sha256sum"]
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {memory: 64Mi}
