package tokens

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
)

const (
	// A role is a verb on this resource, and a name of it stands for a cluster set. RBAC needs no such API to be served.
	roleGroup, roleResource = "ztpflow.io", "fleets"

	// verdictLife is how long a revoked token or right may still count.
	verdictLife = 10 * time.Second
	// grantsLife is longer, since a caller's grants take a review for each role on each cluster set.
	grantsLife = time.Minute
	// LabelClusterSet says which cluster set a site is in.
	LabelClusterSet = "cluster.open-cluster-management.io/clusterset"
	// reviewsPerSecond is the most that strangers with made-up tokens can cost the hub.
	reviewsPerSecond = 50
)

// Hub has the hub's API server say who holds a token, and its RBAC say which role they have.
type Hub struct {
	// ClusterSets, if set, returns those that the sites are in.
	ClusterSets func(context.Context) ([]string, error)

	// onSets has a rate of its own, so that its many reviews hold up nobody with a role on the whole fleet.
	onSets    authorization.SubjectAccessReviewInterface
	grants    cached.TTL[[]contract.Grant]
	tokens    authentication.TokenReviewInterface
	rights    authorization.SubjectAccessReviewInterface
	audiences []string
	verdicts  cached.TTL[contract.Caller]
	log       *zap.Logger
}

// NewHub does not reach the hub. With an audience, only tokens that were issued for it count.
func NewHub(config *rest.Config, audience string, log *zap.Logger) (*Hub, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.RateLimiter = reviewsPerSecond, 2*reviewsPerSecond, nil
	tokens, err := authentication.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	rights, err := authorization.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	onSets, err := authorization.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	h := &Hub{tokens: tokens.TokenReviews(), rights: rights.SubjectAccessReviews(), onSets: onSets.SubjectAccessReviews(), log: log}
	if audience != "" {
		h.audiences = []string{audience}
	}
	return h, nil
}

// Authenticate keeps the hub's answers for a moment, and never its failures.
func (h *Hub) Authenticate(ctx context.Context, token string) (contract.Caller, error) {
	key := sha256.Sum256([]byte(token))
	return h.verdicts.Get(ctx, string(key[:]), verdictLife, func(ctx context.Context) (contract.Caller, error) {
		return h.review(ctx, token)
	})
}

func (h *Hub) review(ctx context.Context, token string) (contract.Caller, error) {
	review, err := h.tokens.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: h.audiences},
	}, metav1.CreateOptions{})
	if err != nil {
		return contract.Caller{}, fmt.Errorf("cannot have the hub review a token: %w", err)
	}
	// The hub reports a bad token and an outage of its authenticator alike, and only this text tells them apart.
	if why := review.Status.Error; why != "" && !review.Status.Authenticated {
		h.log.Warn("the hub did not accept a token", zap.String("why", contract.Clip(strings.ReplaceAll(why, token, "***"))))
	}
	// An authenticator that knows nothing of audiences accepts a token that was meant for others.
	if !review.Status.Authenticated || h.audiences != nil && !slices.Contains(review.Status.Audiences, h.audiences[0]) {
		return contract.Caller{}, nil
	}
	user := review.Status.User
	caller := contract.Caller{Name: user.Username}
	if caller.Role, err = strongest(ctx, h.rights, user, "", ""); err == nil {
		caller.Grants, err = h.grantsOf(ctx, user, caller.Role)
	}
	if err != nil && caller.Role == "" {
		return contract.Caller{}, fmt.Errorf("cannot have the hub review the rights of %s: %w", caller.Name, err)
	} else if err != nil {
		h.log.Warn("only the role on the whole fleet counts for now", zap.String("by", caller.Name), zap.Error(err))
	}
	return caller, nil
}

// grantsOf returns the roles on cluster sets that go beyond a user's role on the whole fleet.
func (h *Hub) grantsOf(ctx context.Context, user authenticationv1.UserInfo, everywhere contract.Role) ([]contract.Grant, error) {
	if h.ClusterSets == nil || everywhere == contract.RoleDeprovision {
		return nil, nil
	}
	sets, err := h.ClusterSets(ctx)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%q %q %q %q %q %q", user.Username, user.UID, user.Groups, user.Extra, everywhere, sets)
	return h.grants.Get(ctx, key, grantsLife, func(ctx context.Context) ([]contract.Grant, error) {
		grants := make([]contract.Grant, len(sets))
		var reviewing errgroup.Group
		reviewing.SetLimit(8)
		for i, set := range sets {
			reviewing.Go(func() (err error) {
				grants[i].Selector = LabelClusterSet + "=" + set
				grants[i].Role, err = strongest(ctx, h.onSets, user, set, everywhere)
				return err
			})
		}
		if err := reviewing.Wait(); err != nil {
			return nil, err
		}
		return slices.DeleteFunc(grants, func(grant contract.Grant) bool { return grant.Role == "" }), nil
	})
}

type reviewer = authorization.SubjectAccessReviewInterface

// strongest returns a user's strongest role beyond a known one, on a cluster set or, if that is empty, on the whole fleet.
func strongest(ctx context.Context, hub reviewer, user authenticationv1.UserInfo, set string, known contract.Role) (contract.Role, error) {
	for _, role := range slices.Backward(contract.Roles()) {
		if role == known {
			break
		}
		if allowed, err := allows(ctx, hub, user, set, role); err != nil {
			return "", err
		} else if allowed {
			return role, nil
		}
	}
	return "", nil
}

func allows(ctx context.Context, hub reviewer, user authenticationv1.UserInfo, set string, role contract.Role) (bool, error) {
	// OpenShift keeps a token's scopes among the extras, and holds the token to them.
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review, err := hub.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: roleGroup, Resource: roleResource, Name: set, Verb: string(role)},
	}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
