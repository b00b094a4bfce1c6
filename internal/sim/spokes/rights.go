package spokes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
)

const rbacVersion = rbacv1.GroupName + "/v1"

var (
	serviceAccounts     = api{"v1", "serviceaccounts", "ServiceAccount", true}
	roles               = api{rbacVersion, "roles", "Role", true}
	roleBindings        = api{rbacVersion, "rolebindings", "RoleBinding", true}
	clusterRoles        = api{rbacVersion, "clusterroles", "ClusterRole", false}
	clusterRoleBindings = api{rbacVersion, "clusterrolebindings", "ClusterRoleBinding", false}
)

// right is what RBAC is asked.
type right struct{ verb, group, resource, name string }

// rightsFor returns none for discovery, which every account may use.
func (c *cluster) rightsFor(r *http.Request, path string, body []byte) (needed []right, namespace string) {
	asked := right{verb: strings.ToLower(r.Method)}
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		parts = parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		asked.group, parts = parts[1], parts[3:]
	default:
		return nil, ""
	}
	if parts[0] == namespaces.resource && len(parts) > 2 {
		namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	asked.resource, asked.name = strings.TrimSuffix(parts[0]+"/"+parts[2], "/"), parts[1]
	switch {
	case r.Method == http.MethodGet && asked.name == "":
		asked.verb = "list"
	case r.Method == http.MethodPost:
		asked.verb = "create"
	case r.Method == http.MethodPut:
		asked.verb = "update"
	}
	needed = []right{asked}
	exists := func(of api) bool { return of.resource == asked.resource && c.has(of, namespace, asked.name) }
	if r.Header.Get("Content-Type") == applyPatch && !slices.ContainsFunc(plainAPIs, exists) {
		needed = append(needed, right{"create", asked.group, asked.resource, asked.name})
	}
	var binding rbacv1.RoleBinding
	if json.Unmarshal(body, &binding) == nil && binding.RoleRef.Name != "" {
		needed = append(needed, right{"bind", rbacv1.GroupName, strings.ToLower(binding.RoleRef.Kind) + "s", binding.RoleRef.Name})
	}
	return needed, namespace
}

func (r right) grantedBy(rules []rbacv1.PolicyRule) bool {
	has := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return has(rule.Verbs, r.verb) && has(rule.APIGroups, r.group) && has(rule.Resources, r.resource) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.name))
	})
}

func (r right) denial(user string) string {
	return fmt.Sprintf("%s %q is forbidden: User %q cannot %s resource %q in API group %q",
		r.resource, r.name, user, r.verb, r.resource, r.group)
}

func subjectOf(account types.NamespacedName) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}
}

// rulesOf returns what an account may do in a namespace, or outside all.
func (c *cluster) rulesOf(account types.NamespacedName, namespace string) (rules []rbacv1.PolicyRule) {
	bindings := append(allPlain[rbacv1.RoleBinding](c, clusterRoleBindings), allPlain[rbacv1.RoleBinding](c, roleBindings)...)
	for _, binding := range bindings {
		role := c.findPlain(clusterRoles, "", binding.RoleRef.Name)
		if binding.RoleRef.Kind == roles.kind {
			role = c.findPlain(roles, binding.Namespace, binding.RoleRef.Name)
		}
		applies := binding.Namespace == "" || binding.Namespace == namespace
		if role != nil && applies && slices.Contains(binding.Subjects, subjectOf(account)) {
			rules = append(rules, typed[rbacv1.Role](role).Rules...)
		}
	}
	return rules
}

// typed reads an object as far as it fits T.
func typed[T any](p *plain) (value T) {
	text, _ := p.MarshalJSON() // It was decoded from JSON.
	_ = json.Unmarshal(text, &value)
	return value
}

func allPlain[T any](c *cluster, of api) (all []T) {
	for _, p := range c.plain {
		if p.Kind == of.kind {
			all = append(all, typed[T](p))
		}
	}
	return all
}
