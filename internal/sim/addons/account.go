package addons

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	defaultValidity = 360 * 24 * time.Hour
	// rotatedFor is the annotation of a token's Secret with the value of world.FaultRotateToken when it was issued.
	rotatedFor = "ztpsim/rotated-for"
)

type account struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Rotation struct {
			Validity metav1.Duration `json:"validity"`
		} `json:"rotation"`
	} `json:"spec"`
	Status accountStatus `json:"status"`
}

type accountStatus struct {
	Conditions world.Conditions `json:"conditions,omitempty"`
	Expires    *metav1.Time     `json:"expirationTimestamp,omitempty"`
	Secret     *tokenRef        `json:"tokenSecretRef,omitempty"`
}

type tokenRef struct {
	Name      string      `json:"name"`
	Refreshed metav1.Time `json:"lastRefreshTimestamp"`
}

// reconcileAccount keeps a token that the spoke takes in a Secret on the hub, and replaces it when a fifth of its time is left.
func (h *hub) reconcileAccount(ctx context.Context, p *engine.Pass, a *account) error {
	site := a.Namespace
	if !h.runs(site, accountAddOn) || a.Deleting() {
		return nil
	}
	validity, asked := cmp.Or(a.Spec.Rotation.Validity.Duration, defaultValidity), h.Fault(site, world.FaultRotateToken)
	secret := h.Secrets.Get(site, a.Name)
	switch {
	case secret == nil || a.Status.Expires == nil || !h.Spokes.ReviewToken(site, string(secret.Data["token"])):
	case asked != "" && asked != secret.Annotations[rotatedFor]:
		h.Spokes.RevokeTokens(site, a.Name)
	case time.Until(a.Status.Expires.Time) > validity/5:
		p.Requeue(int((time.Until(a.Status.Expires.Time)-validity/5)/h.Step) + 1)
		return nil
	}
	_, authority := h.Spokes.Proxy()
	token := h.Spokes.IssueToken(site, engine.Key{Namespace: addOnNamespace, Name: a.Name})
	next := &world.Secret{Meta: engine.Named(site, a.Name), Data: map[string][]byte{"token": []byte(token), "ca.crt": authority}}
	next.OwnerReferences, next.Annotations = []metav1.OwnerReference{a.AsOwner()}, map[string]string{rotatedFor: asked}
	if secret != nil {
		next.ResourceVersion = secret.ResourceVersion
	}
	if err := h.Secrets.Put(ctx, next); err != nil {
		return err
	}
	now := metav1.Now()
	return engine.SetStatus(ctx, h.accounts, a, a.Status, accountStatus{
		Conditions: a.Status.Conditions.With(world.True("SecretCreated", "SecretCreated", ""),
			world.True("TokenReported", "TokenReported", "")),
		Expires: new(metav1.NewTime(now.Add(validity))), Secret: &tokenRef{a.Name, now},
	})
}
