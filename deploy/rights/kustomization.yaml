# What the bases single and replicated share.
# namespace.yaml is left out, so that `kubectl delete -k` cannot take the ledgers with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - rbac.yaml
  - callers.yaml
