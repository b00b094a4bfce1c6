# Temporal's database. The base does not list it, so that deleting the base leaves it. Apply it by itself, first.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ztpflow
  namespace: ztpflow
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 20Gi
