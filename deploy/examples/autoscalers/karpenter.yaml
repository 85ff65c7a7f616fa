# Settings for each of Karpenter's NodePools. docs/autoscalers.md gives the reasons.
#   kubectl patch nodepool default --type=merge --patch-file karpenter.yaml
# Karpenter takes a change of the template for drift, and replaces the pool's nodes.
spec:
  template:
    spec:
      # Placed pods that fit on no other node hold up drift and consolidation, but not expiry.
      expireAfter: 168h
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    # Each pod that starts or ends on a node starts this wait anew, so short Jobs would never let a longer one pass.
    consolidateAfter: 0s
