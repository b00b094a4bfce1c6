apiVersion: v1
kind: ServiceAccount
metadata:
  name: ztpflow
  namespace: ztpflow
---
# Any other kind that you keep in Git needs a rule too. Until it has one, its unit waits and names it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow
rules:
  # Secrets are written only where Git holds them.
  - apiGroups: [""]
    resources: [namespaces, configmaps, secrets]
    verbs: [get, list, watch, create, patch, update, delete]
  # For `site bundle`.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]

  # Installs.
  - apiGroups: [hive.openshift.io]
    resources: [clusterdeployments, clusterimagesets]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [extensions.hive.openshift.io]
    resources: [agentclusterinstalls, imageclusterinstalls]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [agent-install.openshift.io]
    resources: [infraenvs, nmstateconfigs]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [agent-install.openshift.io]
    resources: [agents]
    verbs: [get, list, watch, patch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts, hostfirmwaresettings]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [siteconfig.open-cluster-management.io]
    resources: [clusterinstances]
    verbs: [get, list, watch, create, patch, update, delete]

  # Clusters and their placement.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, placements, managedclustersetbindings]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placementdecisions, managedclustersets]
    verbs: [get, list, watch]
  - apiGroups: [agent.open-cluster-management.io]
    resources: [klusterletaddonconfigs]
    verbs: [get, list, watch, create, patch, update, delete]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [placementrules]
    verbs: [get, list, watch, create, patch, update, delete]
  # ACM's webhooks check these, for a cluster set label, a set binding and hubAcceptsClient.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets/join, managedclustersets/bind]
    verbs: [create]
  - apiGroups: [register.open-cluster-management.io]
    resources: [managedclusters/accept]
    verbs: [update]

  # Policies.
  - apiGroups: [policy.open-cluster-management.io]
    resources: [policies, policysets, placementbindings]
    verbs: [get, list, watch, create, patch, update, delete]
  # To see whether TALM or the SiteConfig operator runs on the hub.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  # To show how far TALM is with a new site, and to have it start again on `site retry` once it has timed out.
  - apiGroups: [ran.openshift.io]
    resources: [clustergroupupgrades]
    verbs: [get, list, watch, delete]
  # To leave to TALM one that is in Git and on the hub too.
  - apiGroups: [lcm.openshift.io]
    resources: [imagebasedgroupupgrades]
    verbs: [get]
  # For a pre-cache whose PreCachingConfig is only on the hub.
  - apiGroups: [ran.openshift.io]
    resources: [precachingconfigs]
    verbs: [get]
  # For --cluster-proxy: an account on each cluster, and its role.
  - apiGroups: [authentication.open-cluster-management.io]
    resources: [managedserviceaccounts]
    verbs: [get, create, patch, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, create, patch, delete]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons]
    verbs: [get]
  # To see that the hub is not passive, or being restored.
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [restores]
    verbs: [list]
  # To see that the tool which a unit is adopted from no longer prunes it.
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
  name: ztpflow
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ztpflow
subjects:
  - kind: ServiceAccount
    name: ztpflow
    namespace: ztpflow
---
# Only a fleet of several hubs needs these.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ztpflow-move
rules:
  # For a move: what only the hub has of a site, the statuses without which it would be installed again, and the klusterlet's switch.
  - apiGroups: [agent-install.openshift.io]
    resources: [agents]
    verbs: [create, update, delete]
  - apiGroups: [metal3.io]
    resources: [firmwareschemas, hostfirmwarecomponents]
    verbs: [get, list, create, update, delete]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts/status, hostfirmwaresettings/status, hostfirmwarecomponents/status]
    verbs: [patch]
  - apiGroups: [hive.openshift.io]
    resources: [clusterdeployments/status]
    verbs: [patch]
  - apiGroups: [extensions.hive.openshift.io]
    resources: [imageclusterinstalls/status]
    verbs: [patch]
  - apiGroups: [siteconfig.open-cluster-management.io]
    resources: [clusterinstances/status]
    verbs: [patch]
  - apiGroups: [config.open-cluster-management.io]
    resources: [klusterletconfigs]
    verbs: [get, create, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [managed-cluster-lease]
    verbs: [get, delete]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ztpflow-move
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ztpflow-move
subjects:
  - kind: ServiceAccount
    name: ztpflow
    namespace: ztpflow
