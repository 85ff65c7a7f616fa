# kubectl apply -k deploy, or name this folder in the resources of an overlay.
# Set no namespace, namePrefix or nameSuffix: the admission policy knows the service account by its name.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset.yaml
