# With --hub-tokens the API asks the hub who a caller is, and what they may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow-review-tokens
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Bind these to the people who use the API. No API serves "fleets": only the verb is asked about.
# A copy with `resourceNames: [north]` gives the role only on the sites of the cluster set north.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow-view
rules:
  - apiGroups: [ztpflow.io]
    resources: [fleets]
    verbs: [view]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow-operate
rules:
  - apiGroups: [ztpflow.io]
    resources: [fleets]
    verbs: [operate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow-reinstall
rules:
  - apiGroups: [ztpflow.io]
    resources: [fleets]
    verbs: [reinstall]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow-deprovision
rules:
  - apiGroups: [ztpflow.io]
    resources: [fleets]
    verbs: [deprovision]
