// Package contract holds what every side of ztpflow shares: workflow ids, the names of
// signals and queries, and their payloads. All of it is public and stays compatible.
package contract

import (
	"fmt"
	"strings"
)

// Kind is what a workflow stands for. It is the first part of the workflow's id, and the
// value of the search attribute ZtpKind.
type Kind string

// The kinds of long-lived workflow. The first three are units: things that Git defines.
const (
	KindSite      Kind = "site"
	KindPolicySet Kind = "policyset"
	KindResources Kind = "resources"
	KindRepo      Kind = "repo"
	KindUpgrade   Kind = "upgrade"
)

// UnitID names a unit. A site has its cluster's name, a policy set "<namespace>/<name>",
// and resources "<repo>/<folder>", or "<repo>" for the top folder.
type UnitID struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

// Site returns the id of the site with the given cluster name.
func Site(cluster string) UnitID { return UnitID{KindSite, cluster} }

// PolicySet returns the id of a PolicyGenTemplate or PolicyGenerator.
func PolicySet(namespace, name string) UnitID { return UnitID{KindPolicySet, namespace + "/" + name} }

// Resources returns the id of the plain objects under one folder of a repository.
func Resources(repo, folder string) UnitID {
	if folder == "." || folder == "" {
		return UnitID{KindResources, repo}
	}
	return UnitID{KindResources, repo + "/" + folder}
}

// String returns the unit's workflow id, such as "site/oslo-12".
func (id UnitID) String() string { return string(id.Kind) + "/" + id.Name }

// ParseUnitID is the inverse of UnitID.String, and of Hub.UnitWorkflowID.
func ParseUnitID(workflowID string) (UnitID, error) {
	kind, name, _ := strings.Cut(WithoutHub(workflowID), "/")
	id := UnitID{Kind(kind), name}
	if name == "" || id.Kind.Workflow() == "" {
		return UnitID{}, fmt.Errorf("%q is not a site, a policy set or resources", workflowID)
	}
	return id, nil
}

// Workflow returns the workflow type that runs units of this kind, or "" if it is not a unit.
func (k Kind) Workflow() string { return unitWorkflows[k] }

var unitWorkflows = map[Kind]string{KindSite: WorkflowSite, KindPolicySet: WorkflowPolicySet, KindResources: WorkflowResources}

// RepoWorkflowID returns the id of the workflow that follows the named repository.
func RepoWorkflowID(repo string) string { return string(KindRepo) + "/" + repo }

// UpgradeWorkflowID returns the id of the workflow that upgrades the named site.
func UpgradeWorkflowID(site string) string { return string(KindUpgrade) + "/" + site }

// ObjectKind is a Kubernetes type.
type ObjectKind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// ObjectRef names an object on the hub. With no Name it stands for the type's API.
type ObjectRef struct {
	ObjectKind
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

func (r ObjectRef) String() string {
	switch {
	case r.Name == "":
		return fmt.Sprintf("the API %s (%s)", r.Kind, r.APIVersion)
	case r.Namespace == "":
		return r.Kind + " " + r.Name
	default:
		return r.Kind + " " + r.Namespace + "/" + r.Name
	}
}
