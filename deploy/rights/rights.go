// Package rights reads the roles of this folder, so that `ztpflow doctor` asks the hub for exactly what they grant.
package rights

import (
	"embed"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"
)

//go:embed rbac.yaml callers.yaml
var files embed.FS

// Worker returns what a worker needs, whatever Git holds.
func Worker() []rbacv1.PolicyRule { return rulesOf("rbac.yaml", "ztpflow") }

// Moves returns what a worker needs on top, to move sites between hubs.
func Moves() []rbacv1.PolicyRule { return rulesOf("rbac.yaml", "ztpflow-move") }

// TokenReviews returns what an API needs to have the hub check its callers.
func TokenReviews() []rbacv1.PolicyRule { return rulesOf("callers.yaml", "ztpflow-review-tokens") }

func rulesOf(file, name string) []rbacv1.PolicyRule {
	data, _ := files.ReadFile(file) // It is embedded.
	for document := range strings.SplitSeq(string(data), "\n---\n") {
		var role rbacv1.ClusterRole
		if yaml.Unmarshal([]byte(document), &role) == nil && role.Kind == "ClusterRole" && role.Name == name {
			return role.Rules
		}
	}
	panic(file + " has no ClusterRole " + name)
}
