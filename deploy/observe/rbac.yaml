apiVersion: v1
kind: Namespace
metadata:
  name: ztpflow-observer
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ztpflow-observer
  namespace: ztpflow-observer
---
# The reads of ../rights/rbac.yaml, and nothing else.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow-observer
rules:
  - apiGroups: [""]
    resources: [namespaces, configmaps, secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [hive.openshift.io]
    resources: [clusterdeployments, clusterimagesets]
    verbs: [get, list, watch]
  - apiGroups: [extensions.hive.openshift.io]
    resources: [agentclusterinstalls, imageclusterinstalls]
    verbs: [get, list, watch]
  - apiGroups: [agent-install.openshift.io]
    resources: [infraenvs, nmstateconfigs, agents]
    verbs: [get, list, watch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts, hostfirmwaresettings]
    verbs: [get, list, watch]
  - apiGroups: [siteconfig.open-cluster-management.io]
    resources: [clusterinstances]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, placements, managedclustersetbindings, placementdecisions, managedclustersets]
    verbs: [get, list, watch]
  - apiGroups: [agent.open-cluster-management.io]
    resources: [klusterletaddonconfigs]
    verbs: [get, list, watch]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [placementrules]
    verbs: [get, list, watch]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [policies, policysets, placementbindings]
    verbs: [get, list, watch]
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch]
  - apiGroups: [lcm.openshift.io]
    resources: [imagebasedgroupupgrades]
    verbs: [get]
  - apiGroups: [ran.openshift.io]
    resources: [precachingconfigs]
    verbs: [get]
  - apiGroups: [authentication.open-cluster-management.io]
    resources: [managedserviceaccounts]
    verbs: [get]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [restores]
    verbs: [list]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ztpflow-observer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ztpflow-observer
subjects:
  - kind: ServiceAccount
    name: ztpflow-observer
    namespace: ztpflow-observer
