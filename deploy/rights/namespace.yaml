# Besides the pods, this namespace holds the ledgers: which sites are installed, paused or deprovisioned.
# No base lists it, so that deleting one leaves them. Apply it by itself, first.
apiVersion: v1
kind: Namespace
metadata:
  name: ztpflow
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: restricted
