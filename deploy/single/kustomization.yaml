# One pod, with Temporal in process on a volume. Apply ../rights/namespace.yaml and volume.yaml first.
# docs/deploying.md shows an overlay that names your image and settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ztpflow
resources:
  - ../rights
  - rbac.yaml
  - server.yaml
configMapGenerator:
  - name: ztpflow
    files: [ztpflow.yaml]
