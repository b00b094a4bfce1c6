package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/metal3"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// pruner finds the unit's objects that Git no longer defines, and deletes or holds them.
type pruner struct {
	*applier
	// named has Objects by name, once defines has needed it.
	named map[string][]render.Object
	// unlisted are the kinds of which the cache showed no dropped object, so that the hub was not asked.
	unlisted []contract.ObjectKind
	// pruning are the held objects whose deletion is confirmed.
	pruning []*kube.Record
	// moving are the objects of resources that a site has yet to take over.
	moving []*kube.Record
}

// dropped returns the unit's objects on the hub that it no longer defines, and that are not on their way to a site.
func (p *pruner) dropped(ctx context.Context, kinds []contract.ObjectKind, namespace string) ([]*kube.Record, error) {
	if !p.DryRun && !p.unplaces(ctx) && !p.mayHaveDropped(ctx, kinds) {
		p.unlisted = kinds
		return nil, nil
	}
	owned, err := inventory.List(ctx, p.hub, p.Unit, kinds, namespace)
	var dropped []*kube.Record
	for _, record := range owned {
		switch {
		case !p.hasDropped(record):
		case p.Unit.Kind == contract.KindResources && p.SiteDefines != nil && p.SiteDefines(record.Ref()):
			p.moving = append(p.moving, record)
		default:
			dropped = append(dropped, record)
		}
	}
	return dropped, err
}

// mayHaveDropped asks the cache, since to list by label the hub reads every object of the kind.
func (p *pruner) mayHaveDropped(ctx context.Context, kinds []contract.ObjectKind) bool {
	return slices.ContainsFunc(kinds, func(kind contract.ObjectKind) bool {
		records, err := p.hub.Cache.Ours(ctx, kind, p.Unit)
		return kube.IgnoreMissingAPI(err) != nil || slices.ContainsFunc(records, p.hasDropped)
	})
}

func (p *pruner) hasDropped(r *kube.Record) bool {
	// A host takes long to go, and may need help with it.
	going := r.DeletionTimestamp != nil && r.Kind != kube.Host
	if p.IsRollout != nil && p.IsRollout(r.Ref()) {
		return false
	}
	return !going && r.Name != inventory.EnforcementName(p.Unit) && !Reserved(r.Ref()) && !p.defines(r.Ref())
}

func (p *pruner) defines(live contract.ObjectRef) bool {
	if p.named == nil {
		p.named = map[string][]render.Object{}
		for _, object := range p.Objects {
			p.named[object.GetName()] = append(p.named[object.GetName()], object)
		}
	}
	return slices.ContainsFunc(p.named[live.Name], func(o render.Object) bool { return kube.SameObject(live, o.Ref()) })
}

// takeConfirmed lets the held objects go too, if they are exactly those that a prune was confirmed for.
func (p *pruner) takeConfirmed(harmless, held []*kube.Record) (going, staying []*kube.Record) {
	if confirmed := contract.Listed(held); p.Prune != "" && p.Prune == inventory.IdentityOf(confirmed) && !p.Partial {
		harmless, held, p.pruning = append(harmless, confirmed...), held[len(confirmed):], confirmed
		slices.SortStableFunc(harmless, inventory.InTeardownOrder)
	}
	return harmless, held
}

func (p *pruner) removeOrName(ctx context.Context, harmless, held []*kube.Record) error {
	if p.Partial {
		return nil
	}
	p.nameHeld(held)
	// What replaces an object is on the hub before that object goes.
	if p.blocked() {
		return nil
	}
	return p.remove(ctx, harmless)
}

func (p *pruner) nameHeld(held []*kube.Record) {
	p.DroppedID = inventory.IdentityOf(contract.Listed(held))
	for _, record := range contract.Listed(held) {
		p.Dropped = append(p.Dropped, record.Ref())
		// It may only have moved to another unit, which has yet to take it over.
		p.Needs = kube.AppendNew(p.Needs, record.Need())
	}
	prune := fmt.Sprintf("ztpflow %s deprovision %s --confirm %[2]s --mode prune", p.Unit.Kind, p.Unit.Name)
	for _, record := range held {
		p.hold("%s is no longer in Git, and deleting it could harm a cluster; `%s` deletes it", record.Ref(), prune)
	}
}

func (p *pruner) remove(ctx context.Context, records []*kube.Record) error {
	var unbound []*kube.Record
	for _, record := range records {
		if record.Kind == kube.Binding && !p.DryRun {
			unbound = append(unbound, record)
		} else if record.Kind == kube.Placement || record.Kind == kube.PlacementRule {
			if err := policy.AwaitUnbound(ctx, p.hub.Cache, unbound); err != nil {
				return err
			}
			unbound = nil
		}
		if record.Kind == kube.Namespace {
			why, err := inventory.ReasonToKeep(ctx, p.hub, p.Unit, record.Name)
			if err != nil {
				return err
			}
			if why != "" {
				p.hold("%s", why)
				continue
			}
		}
		if !p.DryRun {
			if _, err := store.Fence(ctx, p.hub, p.Owner); err != nil {
				return err
			}
			if waiting, err := p.detach(ctx, record); err != nil {
				return err
			} else if waiting != "" {
				p.hold("%s; prune it again then", waiting)
				p.Needs = kube.AppendNew(p.Needs, record.Need())
				continue
			}
			if err := p.hub.DeleteIfUnchanged(ctx, record); err != nil {
				return err
			}
			p.seen[record.Ref()] = nil
		}
		p.record(record.Ref(), Deleted)
	}
	return nil
}

// detach gives metal3 some time to let go of a host that is about to be deleted, and says what is still awaited after that.
func (p *pruner) detach(ctx context.Context, record *kube.Record) (waiting string, err error) {
	const interval, patience = 200 * time.Millisecond, 30 * time.Second
	if record.Kind != kube.Host {
		return "", nil
	}
	err = wait.PollUntilContextTimeout(ctx, interval, patience, true, func(context.Context) (bool, error) {
		live, err := p.hub.Get(ctx, record.Ref())
		if waiting = ""; live != nil && live.UID == record.UID {
			waiting, err = metal3.Detach(ctx, p.hub, live)
		}
		return waiting == "", err
	})
	if waiting != "" && wait.Interrupted(err) {
		err = ctx.Err()
	}
	return waiting, err
}

// memberLists say where a binding and a PolicySet list their members.
var memberLists = map[contract.ObjectKind][]string{kube.Binding: {"subjects"}, kube.PolicySet: {"spec", "policies"}}

// unplaces reports whether a binding or a PolicySet may lose a member. That can prune objects on
// spokes, so a cache that lags must have no say in it.
func (p *pruner) unplaces(ctx context.Context) bool {
	return slices.ContainsFunc(p.Objects, func(object render.Object) bool {
		at := object.Ref()
		if memberLists[at.ObjectKind] == nil {
			return false
		}
		live, err := p.current(ctx, at)
		if live == nil {
			return err != nil
		}
		listed := kube.RecordOf(at.ObjectKind, object.Unstructured).Members()
		return !sets.New(listed...).HasAll(kube.RecordOf(at.ObjectKind, live).Members()...)
	})
}

const labelInfraEnv = "infraenvs.agent-install.openshift.io"

// inertKinds matter only to an install that refers to them. A Secret may be the only copy.
var inertKinds = []contract.ObjectKind{kube.ConfigMap, kube.NMStateConfig, kube.FirmwareSettings, kube.InfraEnv}

// settleDropped deals with the site's objects that Git no longer defines. It deletes those whose
// loss can harm nothing, and holds the rest for a confirmation.
func (s siteApplier) settleDropped(ctx context.Context) error {
	if s.Partial || slices.ContainsFunc(s.Objects, func(o render.Object) bool { return o.Ref().ObjectKind == kube.ClusterInstance }) {
		return nil
	}
	kinds := slices.DeleteFunc(s.ledger.AllKinds(), func(k contract.ObjectKind) bool { return k == kube.Namespace })
	dropped, err := s.pruner.dropped(ctx, kinds, s.Unit.Name)
	if err != nil || len(dropped) == 0 {
		return err
	}
	users, err := s.usersOfObjects(ctx)
	if err != nil {
		return err
	}
	forRemovedNode := func(user contract.ObjectRef) bool { return user.ObjectKind == kube.Host && !s.pruner.defines(user) }
	var harmless, held []*kube.Record
	for _, record := range dropped {
		at := record.Ref()
		switch leftover, err := s.isLeftover(ctx, at, users[at]); {
		case err != nil:
			return err
		case leftover:
		case record.Kind == kube.Host:
			s.holdNode(record)
		case slices.Contains(kube.VitalKinds, record.Kind):
			s.hold("%s is no longer in Git, and stays on the hub until the site is deprovisioned or reinstalled", at)
		case slices.ContainsFunc(users[at], forRemovedNode):
			// A host needs it in order to go, so it follows the host.
		case slices.Contains(inertKinds, record.Kind) && len(users[at]) == 0:
			harmless = append(harmless, record)
		default:
			held = append(held, record)
		}
	}
	harmless, held = s.pruner.takeConfirmed(harmless, held)
	return s.pruner.removeOrName(ctx, harmless, held)
}

func (s siteApplier) holdNode(host *kube.Record) {
	node := wire.Node{Name: host.Name, UID: string(host.UID), Worker: host.Annotations[kube.AnnotationHostRole] == kube.RoleWorker}
	why := "but is not a worker, and stays; put it back, or install the site anew with `ztpflow site reinstall %[2]s`"
	if host.DeletionTimestamp != nil {
		why, s.Needs = "and its host is being deleted", kube.AppendNew(s.Needs, host.Need())
	} else if node.Worker {
		why = "and nothing has been deleted; put it back, or drain and wipe it with `ztpflow site remove-node %[2]s --confirm %[1]s`"
	}
	node.Held = contract.Clip(fmt.Sprintf("node %[1]s is no longer in Git, "+why, node.Name, s.Unit.Name))
	s.Nodes, s.Held = append(s.Nodes, node), kube.AppendNew(s.Held, node.Held)
}

var referringKinds = []contract.ObjectKind{
	kube.ClusterDeployment, kube.AgentClusterInstall, kube.ImageClusterInstall, kube.InfraEnv, kube.Host, kube.Agent,
}

// usersOfObjects maps what the site's live install refers to onto the objects that do.
func (s siteApplier) usersOfObjects(ctx context.Context) (map[contract.ObjectRef][]contract.ObjectRef, error) {
	users := map[contract.ObjectRef][]contract.ObjectRef{}
	for _, kind := range referringKinds {
		err := s.hub.Each(ctx, kind, s.Unit.Name, "", func(live *unstructured.Unstructured) {
			user := render.Object{Unstructured: live}
			for _, used := range usedBy(user) {
				users[used] = append(users[used], user.Ref())
			}
		})
		if kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
	}
	return users, nil
}

func usedBy(user render.Object) (used []contract.ObjectRef) {
	for _, p := range install.PrerequisitesOf(user) {
		used = append(used, p.Object)
	}
	at := user.Ref()
	if at.ObjectKind == kube.Host {
		used = append(used, kube.Ref(kube.NMStateConfig, at.Namespace, at.Name), kube.Ref(kube.FirmwareSettings, at.Namespace, at.Name))
	}
	// An Agent goes with the InfraEnv that it booted from, even after its host has moved to another.
	return append(used, kube.Ref(kube.InfraEnv, at.Namespace, user.GetLabels()[labelInfraEnv]))
}
