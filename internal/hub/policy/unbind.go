package policy

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// The hub finds the clusters of a deleted binding through its placement. If that has gone too, it leaves their replicas
// as they are, enforcing or not. So a placement stays until the hub has acted, or has had 6 seconds to.
var untilUnbound = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}

// unseenTime is how long the hub gets where nothing will show that it has acted.
const unseenTime = time.Second

func awaitUnbound(ctx context.Context, done wait.ConditionWithContextFunc) error {
	err := wait.ExponentialBackoffWithContext(ctx, untilUnbound, done)
	if wait.Interrupted(err) {
		return ctx.Err()
	}
	return err
}

// Unbind deletes a site's own binding, as it was read live, and returns when its placement can follow.
func Unbind(ctx context.Context, hub *kube.Client, site string, binding *kube.Record) error {
	unbind := func() error { return hub.DeleteIfUnchanged(ctx, binding) }
	if len(binding.Subjects) == 0 {
		return unbind()
	}
	return untilInforming(ctx, hub, site, binding.Members()[0], unbind)
}

// untilInforming calls withdraw, and waits for the site's replica of a policy to stop enforcing.
func untilInforming(ctx context.Context, hub *kube.Client, site string, policy contract.ObjectRef, withdraw func() error) error {
	root, err := hub.Cache.Get(ctx, policy)
	if kube.IgnoreMissingAPI(err) != nil {
		return err
	}
	if root == nil || root.Enforces() {
		return withdraw()
	}
	at := kube.Ref(kube.Policy, site, root.ReplicaName())
	before, err := hub.Get(ctx, at)
	if err != nil {
		return err
	}
	if err := withdraw(); err != nil {
		return err
	}
	// The hub may be about to act on a binding that was made a moment ago.
	unseen := before == nil || !before.Enforces()
	if unseen {
		select {
		case <-ctx.Done():
		case <-time.After(unseenTime):
		}
	}
	return awaitUnbound(ctx, func(ctx context.Context) (bool, error) {
		replica, err := hub.Cache.Get(ctx, at)
		// Only a cache that has shown the replica enforcing can show that it has stopped.
		if unseen || replica == nil || kube.CompareVersions(replica.ResourceVersion, before.ResourceVersion) < 0 {
			replica, err = hub.Get(ctx, at)
		}
		return replica == nil || !replica.Enforces(), err
	})
}

// AwaitUnbound returns when the placements of some deleted bindings can follow them: once no policy's status lists one.
func AwaitUnbound(ctx context.Context, c *kube.Cache, bindings []*kube.Record) error {
	return awaitUnbound(ctx, func(ctx context.Context) (bool, error) {
		for _, binding := range bindings {
			policies, err := c.List(ctx, kube.Policy, binding.Namespace)
			if kube.IgnoreMissingAPI(err) != nil {
				return false, err
			}
			for _, policy := range policies {
				if slices.ContainsFunc(policy.Status.Placement, func(by kube.PlacedBy) bool { return by.Binding == binding.Name }) {
					return false, nil
				}
			}
		}
		return true, nil
	})
}
