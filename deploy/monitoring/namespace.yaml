apiVersion: v1
kind: Namespace
metadata:
  name: gleaner-monitoring
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Neither server asks for a password, so nothing may connect but what another policy lets in.
# A port-forward is not subject to policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-ingress
spec:
  podSelector: {}
  policyTypes: [Ingress]
