package policy

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// When a binding is deleted, the hub's propagator looks at its policy on every cluster of the hub. So a rollout keeps a few
// bindings from its start to its end, and each site adds its name to the placement of one, and takes it out again.
const (
	sharedPrefix = "ztpflow-rollout-"
	// shards is how many there are for each policy. With 1,000 sites at a time, the clusters of each fit into one PlacementDecision.
	shards = 16
)

var whileRacing = wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 12}

// Sharing is one version of a policy, as one run of a rollout enforces it.
type Sharing struct {
	Rollout, Run string
	Policy       wire.PolicyRef
	// Content is the PinnedPolicy.Content, and the only one that the bindings may enforce: see AwaitWithdrawal.
	Content string
}

// PlacementFor returns the placement that a site joins.
func (s Sharing) PlacementFor(site string) contract.ObjectRef {
	id := kube.ShortHash(s.Rollout, s.Run, s.Policy.Name, s.Policy.PlacementKind, s.Content)
	name := fmt.Sprintf("%s%s-%d", sharedPrefix, id, crc32.ChecksumIEEE([]byte(site))%shards)
	return kube.Ref(kube.PlacementKind(s.Policy.PlacementKind), s.Policy.Namespace, name)
}

// Join enforces the policy on a site. It returns ErrFenced once the site's deprovision has begun.
func (s Sharing) Join(ctx context.Context, hub *kube.Client, owner wire.Owner) error {
	site, marks := owner.Unit.Name, kube.Shared{Rollout: s.Rollout, Run: s.Run, Policy: s.Policy.Name}
	at := s.PlacementFor(site)
	live, err := hub.Get(ctx, kube.Ref(kube.Binding, at.Namespace, at.Name))
	if live == nil && err == nil {
		if _, err := store.Fence(ctx, hub, owner); err != nil {
			return err
		}
		binding := EnforcingBinding(at, s.Policy.Name)
		marks.Mark(binding)
		kube.SetAnnotation(binding, kube.AnnotationContent, s.Content)
		err = hub.Create(ctx, binding)
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("bind policy %s: %w", s.Policy, err)
	}
	return inTurn(ctx, hub, at, func(live *kube.Record) error {
		if live != nil && slices.Contains(live.Shared.Sites, site) {
			return nil
		}
		if _, err := store.Fence(ctx, hub, owner); err != nil {
			return err
		}
		// A write is never abandoned, so that a teardown which has waited for us knows that it has landed.
		ctx := context.WithoutCancel(ctx)
		if live != nil {
			return relist(ctx, hub, live, append(live.Shared.Sites, site))
		}
		placement := PlacementOf(at, kube.NoCluster, site)
		marks.Mark(placement)
		return hub.Create(ctx, placement)
	})
}

// inTurn calls change with a shared placement as it is now, or with nil, and again if another worker comes between.
func inTurn(ctx context.Context, hub *kube.Client, at contract.ObjectRef, change func(live *kube.Record) error) error {
	defer hub.TakeTurn(at)()
	raced := func(err error) bool { return errors.Is(err, kube.ErrChanged) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(whileRacing, raced, func() error {
		live, err := hub.Get(ctx, at)
		switch {
		case err != nil:
			return err
		case live != nil && live.Shared == nil:
			return fmt.Errorf("%s is not as ztpflow made it; delete it", at)
		default:
			return change(live)
		}
	})
}

func relist(ctx context.Context, hub *kube.Client, live *kube.Record, sites []string) error {
	return hub.ReplaceSpec(ctx, live, PlacementOf(live.Ref(), slices.Insert(sites, 0, kube.NoCluster)...))
}

// LeaveShared takes a site out of each shared placement that its ledger names or the cache shows it in, but for one.
func LeaveShared(ctx context.Context, hub *kube.Client, ledger *store.Ledger, except contract.ObjectRef) error {
	site, placements := ledger.Unit.Name, []contract.ObjectRef{ledger.Enforced}
	for _, kind := range []contract.ObjectKind{kube.Placement, kube.PlacementRule} {
		records, err := hub.Cache.ByIndex(ctx, kind, kube.IndexSharing, site)
		if kube.IgnoreMissingAPI(err) != nil {
			return err
		}
		for _, record := range records {
			placements = kube.AppendNew(placements, record.Ref())
		}
	}
	for _, at := range placements {
		if at != except && strings.HasPrefix(at.Name, sharedPrefix) {
			if err := leave(ctx, hub, at, site); kube.IgnoreMissingAPI(err) != nil {
				return err
			}
		}
	}
	return nil
}

func leave(ctx context.Context, hub *kube.Client, at contract.ObjectRef, site string) error {
	lists := func(r *kube.Record) bool { return r != nil && r.Shared != nil && slices.Contains(r.Shared.Sites, site) }
	placement, err := hub.Get(ctx, at)
	if !lists(placement) {
		return err
	}
	return untilInforming(ctx, hub, site, kube.Ref(kube.Policy, at.Namespace, placement.Shared.Policy), func() error {
		return inTurn(ctx, hub, at, func(live *kube.Record) error {
			if !lists(live) {
				return nil
			}
			return relist(ctx, hub, live, slices.DeleteFunc(live.Shared.Sites, func(name string) bool { return name == site }))
		})
	})
}

// DeleteShared deletes the bindings and placements of the runs that have ended, but for those that a site has yet to leave.
func DeleteShared(ctx context.Context, hub *kube.Client, ended func(rollout, run string) (bool, error)) error {
	var going []*kube.Record
	inUse := map[[2]string]bool{}
	for _, kind := range []contract.ObjectKind{kube.Binding, kube.Placement, kube.PlacementRule} {
		records, err := hub.ListRecords(ctx, kind, "", kube.LabelShared)
		if kube.IgnoreMissingAPI(err) != nil {
			return err
		}
		for _, record := range slices.DeleteFunc(records, func(r *kube.Record) bool { return r.Shared == nil }) {
			if len(record.Shared.Sites) > 0 {
				inUse[[2]string{record.Namespace, record.Name}] = true
			} else if over, err := ended(record.Shared.Rollout, record.Shared.Run); err != nil {
				return err
			} else if over {
				going = append(going, record)
			}
		}
	}
	for _, record := range going {
		if inUse[[2]string{record.Namespace, record.Name}] {
			continue
		}
		// The hub would lose sight of a replica that it has yet to set back.
		if behind, err := enforcesAnywhere(ctx, hub.Cache, kube.Ref(kube.Policy, record.Namespace, record.Shared.Policy)); err != nil {
			return err
		} else if !behind {
			if err := hub.Delete(ctx, record); err != nil {
				return err
			}
		}
	}
	return nil
}

// enforcesAnywhere reports whether a policy that informs has a replica that enforces.
func enforcesAnywhere(ctx context.Context, cache *kube.Cache, at contract.ObjectRef) (bool, error) {
	root, err := cache.Get(ctx, at)
	if root == nil || root.Enforces() {
		return false, kube.IgnoreMissingAPI(err)
	}
	replicas, err := cache.ByIndex(ctx, kube.Policy, kube.IndexRoot, root.ReplicaName())
	return slices.ContainsFunc(replicas, (*kube.Record).Enforces), err
}
