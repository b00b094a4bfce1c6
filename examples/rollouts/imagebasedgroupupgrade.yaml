# Prepares an image-based upgrade, cleans up where that fails, and then pivots, in the format of TALM.
apiVersion: lcm.openshift.io/v1alpha1
kind: ImageBasedGroupUpgrade
metadata:
  name: to-4.20
  namespace: ztp-install
  annotations:
    lca.openshift.io/target-ocp-version-manifest-count: "2"
spec:
  clusterLabelSelectors:
    - matchLabels:
        common: "true"
  ibuSpec:
    seedImageRef:
      image: registry.example.com/seeds/sno:4.20.2
      version: 4.20.2
      pullSecretRef:
        name: seed-pull-secret
    oadpContent:
      - name: platform-backups
        namespace: openshift-adp
    autoRollbackOnFailure:
      initMonitorTimeoutSeconds: 2400
  plan:
    - actions: [Prep]
      rolloutStrategy:
        maxConcurrency: 100
    - actions: [AbortOnFailure]
      rolloutStrategy:
        maxConcurrency: 100
        timeout: 10
    - actions: [Upgrade]
      rolloutStrategy:
        maxConcurrency: 10
        timeout: 60
