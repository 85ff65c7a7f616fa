# A Job with ordinary requests and limits. Only its label is Gleaner's. job.yaml adds what a real one needs to survive a kill.
apiVersion: batch/v1
kind: Job
metadata:
  name: first
spec:
  template:
    metadata:
      labels:
        hyperpilot.io/wclass: BE
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, "head -c 8000000000 /dev/zero | sha256sum"]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
