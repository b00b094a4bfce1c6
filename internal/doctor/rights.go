package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const parallelReviews = 8

var (
	read  = []string{"get", "list", "watch"}
	write = []string{"get", "list", "watch", "create", "patch", "update", "delete"}
)

type rule struct {
	group            string
	resources, verbs []string
}

// baseRules are the rights that are needed whatever Git holds.
var baseRules = []rule{
	{"", []string{"namespaces", "configmaps"}, write},
	{"", []string{"secrets"}, read},
	{"hive.openshift.io", []string{"clusterdeployments"}, write},
	{"hive.openshift.io", []string{"clusterimagesets"}, read},
	{"extensions.hive.openshift.io", []string{"agentclusterinstalls", "imageclusterinstalls"}, write},
	{"agent-install.openshift.io", []string{"infraenvs", "nmstateconfigs"}, write},
	{"agent-install.openshift.io", []string{"agents"}, []string{"get", "list", "watch", "patch"}},
	{"metal3.io", []string{"baremetalhosts", "hostfirmwaresettings"}, write},
	{"cluster.open-cluster-management.io", []string{"managedclusters", "placements", "managedclustersetbindings"}, write},
	{"cluster.open-cluster-management.io", []string{"placementdecisions"}, read},
	{"cluster.open-cluster-management.io", []string{"managedclustersets/join", "managedclustersets/bind"}, []string{"create"}},
	{"register.open-cluster-management.io", []string{"managedclusters/accept"}, []string{"update"}},
	{"agent.open-cluster-management.io", []string{"klusterletaddonconfigs"}, write},
	{"apps.open-cluster-management.io", []string{"placementrules"}, write},
	{"policy.open-cluster-management.io", []string{"policies", "policysets", "placementbindings"}, write},
	{"cluster.open-cluster-management.io", []string{"restores"}, []string{"list"}},
	{"apps", []string{"deployments"}, []string{"list"}},
}

var tokenRules = []rule{
	{"authentication.k8s.io", []string{"tokenreviews"}, []string{"create"}},
	{"authorization.k8s.io", []string{"subjectaccessreviews"}, []string{"create"}},
}

type right struct{ group, resource, verb string }

func rightsOf(rules []rule) (rights []right) {
	for _, r := range rules {
		for _, resource := range r.resources {
			for _, verb := range r.verbs {
				if right := (right{r.group, resource, verb}); !slices.Contains(rights, right) {
					rights = append(rights, right)
				}
			}
		}
	}
	return rights
}

// rights returns what a server with these settings needs, to work by the rules.
func (s Settings) rights(rules []rule) []right {
	rights := rightsOf(rules)
	if s.Observes {
		rights = slices.DeleteFunc(rights, func(r right) bool { return !slices.Contains(read, r.verb) })
	}
	if s.ReviewsTokens {
		rights = append(rights, rightsOf(tokenRules)...)
	}
	return rights
}

func (t *target) examineRights(ctx context.Context, rights []right) []Finding {
	allowed := make([]bool, len(rights))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i, right := range rights {
		group.Go(func() (err error) {
			allowed[i], err = t.may(ctx, right)
			return err
		})
	}
	if err := group.Wait(); apierrors.IsNotFound(err) {
		const fix = "nothing, on the sandbox, which allows everything"
		return []Finding{{checkRights, Skipped, "the hub has no API for reviewing rights", fix}}
	} else if err != nil {
		const fix = "let this identity create selfsubjectaccessreviews, as the ClusterRole system:basic-user does"
		return []Finding{{checkRights, Failed, "cannot ask the hub for our rights: " + err.Error(), fix}}
	}
	var lacking []right
	for i, right := range rights {
		if !allowed[i] {
			lacking = append(lacking, right)
		}
	}
	if len(lacking) == 0 {
		return []Finding{passed(checkRights, "the hub grants all %d", len(rights))}
	}
	fix := "add to the ClusterRole of this identity:\n" + asRules(lacking)
	return []Finding{{checkRights, Failed, fmt.Sprintf("the hub denies %d of %d", len(lacking), len(rights)), fix}}
}

func (t *target) may(ctx context.Context, r right) (bool, error) {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	asked := authorizationv1.ResourceAttributes{Group: r.group, Resource: resource, Subresource: subresource, Verb: r.verb}
	spec := authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &asked}
	review, err := t.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// asRules words rights as YAML, with a line for each resource.
func asRules(rights []right) string {
	var resources []right
	verbs := map[right][]string{}
	for _, r := range rights {
		key := right{group: r.group, resource: r.resource}
		if verbs[key] = append(verbs[key], r.verb); len(verbs[key]) == 1 {
			resources = append(resources, key)
		}
	}
	var lines []string
	for _, key := range resources {
		listed := strings.Join(verbs[key], ", ")
		lines = append(lines, fmt.Sprintf("- {apiGroups: [%q], resources: [%s], verbs: [%s]}", key.group, key.resource, listed))
	}
	return strings.Join(lines, "\n")
}
