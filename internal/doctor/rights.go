package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/deploy/rights"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const parallelReviews = 8

var (
	read  = []string{"get", "list", "watch"}
	write = []string{"get", "list", "watch", "create", "patch", "update", "delete"}
)

// right has a name if it is only to the objects of that name.
type right struct{ group, resource, verb, name string }

func rightsOf(rules []rbacv1.PolicyRule) (all []right) {
	for _, rule := range rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = kube.AppendNew(all, right{group, resource, verb, strings.Join(rule.ResourceNames, "")})
				}
			}
		}
	}
	return all
}

// needed returns the rights of a server with these settings: the shipped role's, and those for the other kinds in Git.
func (s hubSettings) needed(forGit []rbacv1.PolicyRule) []right {
	needed := rightsOf(append(rights.Worker(), forGit...))
	if s.Observes {
		needed = slices.DeleteFunc(needed, func(r right) bool { return !slices.Contains(read, r.verb) })
	}
	if len(s.Hubs) > 1 && !s.Observes {
		needed = append(needed, rightsOf(rights.Moves())...)
	}
	if s.ReviewsTokens {
		needed = append(needed, rightsOf(rights.TokenReviews())...)
	}
	return needed
}

func (t *target) examineRights(ctx context.Context, needed []right) []Finding {
	allowed := make([]bool, len(needed))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReviews)
	for i, right := range needed {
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
	for i, right := range needed {
		if !allowed[i] {
			lacking = append(lacking, right)
		}
	}
	if len(lacking) == 0 {
		return []Finding{passed(checkRights, "the hub grants all %d", len(needed))}
	}
	fix := "add to the ClusterRole of this identity:\n" + asRules(lacking)
	return []Finding{{checkRights, Failed, fmt.Sprintf("the hub denies %d of %d", len(lacking), len(needed)), fix}}
}

func (t *target) may(ctx context.Context, r right) (bool, error) {
	resource, subresource, _ := strings.Cut(r.resource, "/")
	asked := authorizationv1.ResourceAttributes{Group: r.group, Resource: resource, Subresource: subresource, Verb: r.verb, Name: r.name}
	spec := authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &asked}
	review, err := t.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

// asRules words rights as YAML, with a line for each resource.
func asRules(needed []right) string {
	var resources []right
	verbs := map[right][]string{}
	for _, r := range needed {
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
