# Two kinds of capacity, and three queues. Set the quotas to fit your cluster.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: reclaimed}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: ordinary}
spec:
  # No node has this taint. Kueue adds the toleration to each Job that it starts on this flavor, and
  # fallback.yaml knows the Job by that.
  tolerations:
    - {key: gleaner.dev/ordinary, operator: Exists}
---
# Work that can wait.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: batch}
spec:
  cohortName: gleaner
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory, gleaner.dev/batch-cpu, gleaner.dev/batch-memory, gleaner.dev/batch-pods]
      flavors:
        - name: reclaimed
          # Keep the sum of both a node's worth below what `gleaner report` gives as reclaimable.
          resources:
            # Jobs spend these, since Kueue sees their templates.
            - {name: cpu, nominalQuota: 40}
            - {name: memory, nominalQuota: 160Gi}
            # Plain pods spend these, since Kueue sees them after the rewrite. Batch CPU is in millicores.
            - {name: gleaner.dev/batch-cpu, nominalQuota: 10000}
            - {name: gleaner.dev/batch-memory, nominalQuota: 40Gi}
            - {name: gleaner.dev/batch-pods, nominalQuota: 1000}
---
# Work that is not to be placed.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: ordinary}
spec:
  cohortName: gleaner
  namespaceSelector: {}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: ordinary
          resources:
            - {name: cpu, nominalQuota: 8}
            - {name: memory, nominalQuota: 32Gi}
---
# Work that cannot wait. It has no quota of its own, and borrows from the other two in this order.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: deadline}
spec:
  cohortName: gleaner
  namespaceSelector: {}
  resourceGroups:
    # Nobody lends a batch resource of the flavor "ordinary", so a plain pod that has been rewritten never gets that flavor.
    - coveredResources: [cpu, memory, gleaner.dev/batch-cpu, gleaner.dev/batch-memory, gleaner.dev/batch-pods]
      flavors:
        - name: reclaimed
          resources:
            - {name: cpu, nominalQuota: 0}
            - {name: memory, nominalQuota: 0}
            - {name: gleaner.dev/batch-cpu, nominalQuota: 0}
            - {name: gleaner.dev/batch-memory, nominalQuota: 0}
            - {name: gleaner.dev/batch-pods, nominalQuota: 0}
        - name: ordinary
          resources:
            - {name: cpu, nominalQuota: 0}
            - {name: memory, nominalQuota: 0}
            - {name: gleaner.dev/batch-cpu, nominalQuota: 0}
            - {name: gleaner.dev/batch-memory, nominalQuota: 0}
            - {name: gleaner.dev/batch-pods, nominalQuota: 0}
---
# For plain pods. Kueue would otherwise rank them by the priority that the rewrite gives them, behind every Job.
apiVersion: kueue.x-k8s.io/v1beta2
kind: WorkloadPriorityClass
metadata: {name: normal}
value: 0
