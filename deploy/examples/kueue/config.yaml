# Kueue's own configuration. Merge it into controller_manager_config.yaml, in the ConfigMap kueue-manager-config.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
integrations:
  frameworks: [batch/job, pod]
# Only the queue "deadline" needs this, and it applies to all queues: see docs/queues.md.
# Kueue takes back a workload whose pods are not all ready in time, and queues it again.
waitForPodsReady:
  timeout: 5m
  requeuingStrategy:
    backoffBaseSeconds: 10
