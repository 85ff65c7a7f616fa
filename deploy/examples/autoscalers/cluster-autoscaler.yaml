# Values for Cluster Autoscaler's Helm chart. Without the chart, give each line as a flag, and leave out "_1" and "_2".
# docs/autoscalers.md gives the reasons.
extraArgs:
  # This is the default. Any value above -1000000 keeps placed pods from buying or keeping a node.
  expendable-pods-priority-cutoff: -10
  balance-similar-node-groups: true
  # Node groups are then similar if these labels are equal, whatever their nodes offer.
  # Remove any balancing-ignore-label, which cannot be combined with them.
  balancing-label_1: node.kubernetes.io/instance-type
  # Give the groups of one pool, one for each zone, the same value of a label such as this.
  balancing-label_2: example.com/pool
