package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// A site that is ready to install takes a ticket: a ConfigMap that is never changed, so that its
// resourceVersion is its place in the queue. The first tickets whose installs have not ended hold
// the slots. Nothing has to be given back for the next site to start, and a watch that shows a
// ticket shows all earlier ones, so any number of workers agree without asking each other.
var tickets = kube.Scope{Kind: kube.ConfigMap, Label: kube.LabelTicket}

// callInterval is the longest that the next site waits to hear that a slot is free.
const callInterval = 500 * time.Millisecond

func ticketRef(site string) contract.ObjectRef {
	return kube.Ref(kube.ConfigMap, contract.Namespace, "ticket."+kube.UnitLabel(contract.Site(site)))
}

// Limit lets at most so many installs run at once, until ctx ends. Call it before any apply.
func Limit(ctx context.Context, hub *kube.Client, slots int) {
	hub.InstallSlots = slots
	changed := make(chan struct{}, 1)
	note := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	var started startedInstalls
	hub.Cache.OnChange(func(change kube.Change) {
		object := change.Object
		if started.forget(object) || object.Namespace == contract.Namespace || slices.Contains(kube.VitalKinds, object.ObjectKind) {
			note()
		}
	})
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-changed:
			if callNext(ctx, hub, &started) != nil {
				note()
			}
		}
	}, callInterval)
}

// callNext works out every ticket's place, and announces a change for each site that holds a slot and has not started.
func callNext(ctx context.Context, hub *kube.Client, started *startedInstalls) error {
	all, err := hub.Cache.All(ctx, tickets)
	if err != nil {
		return err
	}
	slices.SortFunc(all, byTurn)
	queue := &kube.InstallQueue{Places: make(map[types.UID]int, len(all))}
	var called []string
	for _, ticket := range all {
		stage := wire.StageAbsent
		if queue.Length < hub.InstallSlots {
			site := ticket.Labels[kube.LabelTicket]
			if stage = started.stage(site, func() wire.Stage { return stageOf(ctx, hub, site) }); stage == wire.StageAbsent {
				called = append(called, site)
			}
		}
		queue.Places[ticket.UID] = placeBehind(queue.Length, hub)
		if occupies(stage) {
			queue.Length++
		} else if stage == wire.StageFailed {
			// It would count again if somebody deleted the ClusterDeployment.
			err = cmp.Or(err, hub.DeleteIfUnchanged(ctx, ticket))
		}
	}
	hub.InstallQueue.Store(queue)
	for _, site := range called {
		hub.Cache.Publish(kube.Change{Object: kube.NamespaceRef(site), Units: []contract.UnitID{contract.Site(site)}})
	}
	return err
}

func placeBehind(ahead int, hub *kube.Client) int { return max(0, ahead-hub.InstallSlots+1) }

func byTurn(a, b *kube.Record) int { return kube.CompareVersions(a.ResourceVersion, b.ResourceVersion) }

func occupies(s wire.Stage) bool {
	return s == wire.StageAbsent || s == wire.StagePreparing || s == wire.StageInstalling
}

// stageOf takes an install that cannot be read for one that is about to start.
func stageOf(ctx context.Context, hub *kube.Client, site string) wire.Stage {
	objects, err := readInstallObjects(ctx, hub.Cache, site, wire.ShapeWhole)
	if err != nil || objects.deployment == nil {
		return wire.StageAbsent
	}
	return objects.judge(site).Stage
}

// PlaceInQueue returns a site's number in the queue for a slot. It is 0 if the site holds one, or has no ticket.
// An install that has only just ended still counts, until the next site is called.
func PlaceInQueue(ctx context.Context, hub *kube.Client, site string) (int, error) {
	mine, err := ticketOf(ctx, hub, site)
	if mine == nil {
		return 0, err
	}
	queue := cmp.Or(hub.InstallQueue.Load(), &kube.InstallQueue{})
	if place, known := queue.Places[mine.UID]; known {
		return place, nil
	}
	all, err := hub.Cache.All(ctx, tickets)
	ahead := queue.Length
	for _, ticket := range all {
		if _, counted := queue.Places[ticket.UID]; !counted && byTurn(ticket, mine) < 0 {
			ahead++
		}
	}
	return placeBehind(ahead, hub), err
}

func ticketOf(ctx context.Context, hub *kube.Client, site string) (*kube.Record, error) {
	if hub.InstallSlots == 0 {
		return nil, nil
	}
	return hub.Cache.Find(ctx, tickets, ticketRef(site))
}

// QueueUp takes a ticket for a site that has none, and returns its place.
func QueueUp(ctx context.Context, hub *kube.Client, id contract.UnitID) (int, error) {
	site := id.Name
	ticket, err := ticketOf(ctx, hub, site)
	if err != nil || hub.InstallSlots == 0 {
		return 0, err
	}
	if ticket == nil {
		object := kube.NewObject(ticketRef(site))
		kube.SetLabel(object, kube.LabelTicket, site)
		if err = hub.Create(ctx, object); err == nil || apierrors.IsAlreadyExists(err) {
			err = hub.Cache.Await(ctx, tickets, ticketRef(site), "")
		}
	}
	if err != nil {
		return 0, fmt.Errorf("queue for an install: %w", err)
	}
	place, err := PlaceInQueue(ctx, hub, site)
	if place == 0 {
		return 0, err
	}
	// A pause that came during this apply found no ticket to give up.
	ledger, err := store.ReadLedger(ctx, hub, id)
	if err == nil && ledger.Paused {
		err = DropTicket(ctx, hub, id)
	}
	return place, err
}

// LeaveQueue gives up the ticket of a site that will not start for now. One that has started keeps its slot.
func LeaveQueue(ctx context.Context, hub *kube.Client, id contract.UnitID) error {
	if ticket, err := ticketOf(ctx, hub, id.Name); ticket == nil || id.Kind != contract.KindSite {
		return err
	}
	deployment, err := hub.Get(ctx, kube.DeploymentRef(id.Name))
	if deployment != nil || kube.IgnoreMissingAPI(err) != nil {
		return err
	}
	return DropTicket(ctx, hub, id)
}

// DropTicket gives up a site's ticket, whether or not its install has started.
func DropTicket(ctx context.Context, hub *kube.Client, id contract.UnitID) error {
	ticket, err := ticketOf(ctx, hub, id.Name)
	if ticket == nil || id.Kind != contract.KindSite {
		return err
	}
	return hub.DeleteIfUnchanged(ctx, ticket)
}

// SetPaused records a pause or its end. A site that is paused gives up its place in the queue for an install.
func SetPaused(ctx context.Context, hub *kube.Client, owner wire.Owner, paused bool) error {
	if err := store.AmendLiving(ctx, hub, owner, func(l *store.Ledger) { l.Paused = paused }); err != nil || !paused {
		return err
	}
	return LeaveQueue(ctx, hub, owner.Unit)
}
