package policy

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// withdrawalTime is what sites get to withdraw by themselves. They look at Git every few seconds.
const withdrawalTime = 15 * time.Second

func digestOf(policy, content string) string { return kube.ShortHash(policy, content) }

// PinOf returns the version of a root policy, as Git or the hub has it.
func PinOf(root *unstructured.Unstructured) contract.PinnedPolicy {
	name := root.GetNamespace() + "/" + root.GetName()
	return contract.PinnedPolicy{Policy: name, Content: digestOf(name, ContentOf(root))}
}

// Named returns a test for whether any of a rollout's names is that of a policy.
func Named(names []string) func(namespace, name string) bool {
	return func(namespace, name string) bool {
		return slices.ContainsFunc(names, wire.PolicyRef{Namespace: namespace, Name: name}.IsNamed)
	}
}

// PinsOnHub returns the versions of the named root policies that the hub has, and known does not.
func PinsOnHub(ctx context.Context, hub *kube.Client, names []string, known contract.Pin) (pins contract.Pin, err error) {
	var roots []*kube.Record
	for _, name := range names {
		found, err := hub.Cache.ByIndex(ctx, kube.Policy, kube.IndexRootName, path.Base(name))
		if err != nil {
			return nil, kube.IgnoreMissingAPI(err)
		}
		for _, root := range found {
			taken := slices.ContainsFunc(roots, func(r *kube.Record) bool { return r.UID == root.UID })
			if !taken && Named(names)(root.Namespace, root.Name) {
				roots = append(roots, root)
			}
		}
	}
	for _, root := range roots {
		switch name := root.Namespace + "/" + root.Name; {
		case known.Of(name).Content != "":
		case root.Owner != contract.UnitID{} && root.Content() != "":
			pins = append(pins, contract.PinnedPolicy{Policy: name, Content: digestOf(name, root.Content())})
		default:
			object, err := hub.Fetch(ctx, root.Ref())
			if err != nil {
				return nil, err
			}
			if object != nil {
				pins = append(pins, PinOf(object))
			}
		}
	}
	return pins, nil
}

func rootOf(pinned contract.PinnedPolicy) contract.ObjectRef {
	namespace, name, _ := strings.Cut(pinned.Policy, "/")
	return kube.Ref(kube.Policy, namespace, name)
}

// Placing reports whether the hub's bindings may place a policy on a cluster that has the given labels, and whether it is placed now.
func Placing(
	ctx context.Context, cache *kube.Cache, pinned contract.PinnedPolicy, cluster *kube.Record, labels map[string]string,
) (may, is bool, err error) {
	p, err := newView(cache).placingOf(ctx, rootOf(pinned))
	if err != nil || p.policy == nil {
		return false, false, err
	}
	replica, err := cache.Get(ctx, kube.Ref(kube.Policy, cluster.Name, p.policy.ReplicaName()))
	return slices.ContainsFunc(p.placed, func(s *kube.Selection) bool { return s.Selects(cluster, labels, nil) }), replica != nil, err
}

// Awaited returns the policies from outside a site's repository that the hub may be about to place on it.
func Awaited(ctx context.Context, cache *kube.Cache, pin contract.Pin, repo string, cluster *kube.Record) (awaited []Expected, err error) {
	for _, pinned := range pin {
		if pinned.Repo == repo {
			continue
		}
		may, is, err := Placing(ctx, cache, pinned, cluster, cluster.Labels)
		if err != nil {
			return nil, err
		}
		if !may || is {
			continue
		}
		root, err := cache.Get(ctx, rootOf(pinned))
		if err != nil {
			return nil, err
		}
		if root != nil {
			ref := wire.PolicyRef{Namespace: root.Namespace, Name: root.Name, PlacementKind: placedBy(root).Kind}
			awaited = append(awaited, Expected{PolicyRef: ref, Doubt: Doubt{HubDecides: true}, definition: root})
		}
	}
	return awaited, nil
}

// Contents returns, by name, the PinnedPolicy.Content of the current policy, or of all that have passed once the walk is done.
func Contents(expected []Expected, waves wire.Waves) map[string]string {
	contents := map[string]string{}
	for _, e := range expected {
		digest := digestOf(e.String(), e.definition.Content())
		passed := waves.Done && slices.Contains(waves.Passed, digest)
		if (e.PolicyRef == waves.Current || passed) && len(contents) < contract.MaxPinnedPolicies {
			contents[e.String()] = digest
		}
	}
	return contents
}

// AwaitWithdrawal returns once no rollout enforces a policy with other content than desired has. A binding enforces
// whatever its policy holds, so without this an edit would reach the sites that are under way, untested.
func AwaitWithdrawal(ctx context.Context, hub *kube.Client, desired *unstructured.Unstructured) error {
	next := PinOf(desired)
	var pinned []*kube.Record
	left := func(ctx context.Context) (bool, error) {
		bindings, err := hub.Cache.ByIndex(ctx, kube.Binding, kube.IndexReference, rootOf(next).String())
		pinned = slices.DeleteFunc(bindings, func(b *kube.Record) bool { return b.Shared == nil || b.Content() == next.Content })
		for _, binding := range pinned {
			placement, err := hub.Cache.Get(ctx, binding.BoundPlacement())
			if err != nil || placement != nil && placement.Shared != nil && len(placement.Shared.Sites) > 0 {
				return false, kube.IgnoreMissingAPI(err)
			}
		}
		return true, kube.IgnoreMissingAPI(err)
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, withdrawalTime, true, left)
	if err != nil && (!wait.Interrupted(err) || ctx.Err() != nil) {
		return err
	}
	// Even an empty placement's decisions may be behind.
	for _, binding := range pinned {
		if err := hub.DeleteIfUnchanged(ctx, binding); err != nil {
			return err
		}
	}
	return AwaitUnbound(ctx, hub.Cache, pinned)
}
