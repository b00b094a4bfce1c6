package spoke

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/upgrade"
)

// roleRules are all that this package asks of a cluster, but for seedRules. Any account may use discovery.
var roleRules = []rbacv1.PolicyRule{
	clusterVersions.rule("get patch", "version"),
	clusterOperators.rule("get list"),
	pools.rule("list patch"),
	subscriptions.rule("get patch"),
	installPlans.rule("get patch"),
	serviceVersions.rule("get"),
	pods.rule("list"),
	resource{pods.prefix, "pods/log"}.rule("get"),
	// A request names the ConfigMaps of its backups and extra manifests, in any namespace.
	configMaps.rule("get create patch"),
	namespaces.rule("get"),
	imageBasedUpgrades.rule("get patch", "upgrade"),

	namespaces.rule("create patch delete", preCacheName),
	serviceAccounts.rule("create patch", preCacheName),
	roleBindings.rule("create patch", preCacheName),
	clusterRoles.rule("bind", privilegedRole),
	jobs.rule("get create patch", preCacheName),
}

// seedRules hold only in the Lifecycle Agent's namespace.
var seedRules = []rbacv1.PolicyRule{secrets.rule("get create patch")}

// roleVersion changes with any rule.
var roleVersion = kube.HashOf([][]rbacv1.PolicyRule{roleRules, seedRules})

// rule allows some verbs on the named objects, or on all if there are no names.
func (r resource) rule(verbs string, names ...string) rbacv1.PolicyRule {
	group := ""
	if rest, named := strings.CutPrefix(r.prefix, "/apis/"); named {
		group, _, _ = strings.Cut(rest, "/")
	}
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{r.name}, Verbs: strings.Fields(verbs), ResourceNames: names}
}

func rbacType(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
}

// roleFor returns the manifests that give ztpflow's account, which lives in the add-on's namespace, its rights.
func roleFor(namespace string) []runtime.RawExtension {
	name, seed := metav1.ObjectMeta{Name: kube.AccessName}, metav1.ObjectMeta{Namespace: upgrade.AgentNamespace, Name: kube.AccessName}
	account := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: kube.AccessName}}
	ref := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: kube.AccessName}
	}
	return []runtime.RawExtension{
		{Object: &rbacv1.ClusterRole{TypeMeta: rbacType("ClusterRole"), ObjectMeta: name, Rules: roleRules}},
		{Object: &rbacv1.ClusterRoleBinding{
			TypeMeta: rbacType("ClusterRoleBinding"), ObjectMeta: name, RoleRef: ref("ClusterRole"), Subjects: account,
		}},
		{Object: &rbacv1.Role{TypeMeta: rbacType("Role"), ObjectMeta: seed, Rules: seedRules}},
		{Object: &rbacv1.RoleBinding{TypeMeta: rbacType("RoleBinding"), ObjectMeta: seed, RoleRef: ref("Role"), Subjects: account}},
	}
}
