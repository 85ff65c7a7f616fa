# kubectl apply -k deploy, or name this folder in the resources of an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset.yaml
configurations:
  - kustomize-names.yaml
# The manifest's order matters. An overlay does not inherit this, and must repeat it.
sortOptions: {order: fifo}
