# Two workers and two API pods, on a Temporal cluster of yours. Apply ../rights/namespace.yaml first.
# docs/deploying.md shows an overlay that names your image and settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ztpflow
resources:
  - ../rights
  - rbac.yaml
  - worker.yaml
  - api.yaml
configMapGenerator:
  - name: ztpflow
    files: [ztpflow.yaml]
