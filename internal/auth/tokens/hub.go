package tokens

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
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
	// A role is a verb on this resource. RBAC needs no such API to be served.
	roleGroup, roleResource = "ztpflow.io", "fleets"

	// verdictLife is how long a revoked token or right may still count.
	verdictLife = 10 * time.Second
	// reviewsPerSecond is the most that strangers with made-up tokens can cost the hub.
	reviewsPerSecond = 50
)

// Hub has the hub's API server say who holds a token, and its RBAC say which role they have.
type Hub struct {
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
	h := &Hub{tokens: tokens.TokenReviews(), rights: rights.SubjectAccessReviews(), log: log}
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
	caller := contract.Caller{Name: review.Status.User.Username}
	for _, role := range slices.Backward(contract.Roles()) {
		if allowed, err := h.allows(ctx, review.Status.User, role); err != nil {
			return contract.Caller{}, fmt.Errorf("cannot have the hub review the rights of %s: %w", caller.Name, err)
		} else if allowed {
			caller.Role = role
			break
		}
	}
	return caller, nil
}

func (h *Hub) allows(ctx context.Context, user authenticationv1.UserInfo, role contract.Role) (bool, error) {
	// OpenShift keeps a token's scopes among the extras, and holds the token to them.
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	review, err := h.rights.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: roleGroup, Resource: roleResource, Verb: string(role)},
	}}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
