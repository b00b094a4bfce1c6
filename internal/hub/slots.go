package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// A site that is ready to install takes a ticket: a ConfigMap that is never changed, so that its
// resourceVersion is its place in the queue. The first tickets whose installs have not ended hold
// the slots. Nothing has to be given back for the next site to start, and a watch that shows a
// ticket shows all earlier ones, so any number of workers agree without asking each other.
const (
	labelTicket = "ztpflow.io/install-ticket"
	// callInterval is how soon the next site hears that a slot is free.
	callInterval = 500 * time.Millisecond
)

var tickets = scope{kindConfigMap, labelTicket}

func ticketRef(site string) contract.ObjectRef {
	return ref(kindConfigMap, ledgerNamespace, "ticket."+unitLabel(contract.Site(site)))
}

// LimitInstalls lets at most so many installs run at once, until ctx ends. Call it before any apply.
func (h *Hub) LimitInstalls(ctx context.Context, slots int) {
	h.slots = slots
	var stirred atomic.Bool
	h.Cache.OnChange(func(change Change) {
		if change.Object.Namespace == ledgerNamespace || slices.Contains(vitalKinds, change.Object.ObjectKind) {
			stirred.Store(true)
		}
	})
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if stirred.Swap(false) && h.callNext(ctx) != nil {
			stirred.Store(true)
		}
	}, callInterval)
}

// callNext announces a change for each site that holds a slot and has not started.
func (h *Hub) callNext(ctx context.Context) error {
	queue, err := h.Cache.all(ctx, tickets)
	slices.SortFunc(queue, byTurn)
	free := h.slots
	for _, ticket := range queue {
		switch stage := h.stageOf(ctx, ticket); {
		case free == 0:
			return err
		case stage == wire.StageAbsent:
			h.Cache.publish(Change{Object: ref(kindNamespace, "", ticket.Labels[labelTicket]), Units: []contract.UnitID{contract.Site(ticket.Labels[labelTicket])}})
			free--
		case occupies(stage):
			free--
		case stage == wire.StageFailed:
			// It would count again if somebody deleted the ClusterDeployment.
			err = cmp.Or(err, h.deleteIfStillOurs(ctx, ticket))
		}
	}
	return err
}

// byTurn compares resourceVersions as the numbers that they are within one kind.
func byTurn(a, b *Record) int {
	return cmp.Or(len(a.ResourceVersion)-len(b.ResourceVersion), strings.Compare(a.ResourceVersion, b.ResourceVersion))
}

func occupies(s wire.Stage) bool {
	return s == wire.StageAbsent || s == wire.StagePreparing || s == wire.StageInstalling
}

// stageOf takes an install that cannot be read for one that is about to start.
func (h *Hub) stageOf(ctx context.Context, ticket *Record) wire.Stage {
	site := ticket.Labels[labelTicket]
	objects, err := readInstallObjects(ctx, h.Cache, site, false)
	if err != nil || objects.deployment == nil {
		return wire.StageAbsent
	}
	return objects.judge(site).Stage
}

// place returns a site's number in the queue for a slot. It is 0 if the site holds one, or has no ticket.
func (h *Hub) place(ctx context.Context, site string) (int, error) {
	mine, err := h.ticket(ctx, site)
	if mine == nil {
		return 0, err
	}
	queue, err := h.Cache.all(ctx, tickets)
	ahead := slices.DeleteFunc(queue, func(ticket *Record) bool { return byTurn(ticket, mine) >= 0 })
	place := len(ahead) - h.slots + 1
	// Once enough are known to be in the way, the number need not be exact.
	for i, inTheWay := 0, 0; place > 0 && inTheWay < h.slots; i++ {
		if occupies(h.stageOf(ctx, ahead[i])) {
			inTheWay++
		} else {
			place--
		}
	}
	return max(place, 0), err
}

func (h *Hub) ticket(ctx context.Context, site string) (*Record, error) {
	if h.slots == 0 {
		return nil, nil
	}
	store, err := h.Cache.store(ctx, tickets)
	if err != nil {
		return nil, err
	}
	at := ticketRef(site)
	return recordIn(store, at.Namespace, at.Name), nil
}

// queueUp takes a ticket for a site that has none, and returns its place.
func (h *Hub) queueUp(ctx context.Context, id contract.UnitID) (int, error) {
	site := id.Name
	ticket, err := h.ticket(ctx, site)
	if err != nil || h.slots == 0 {
		return 0, err
	}
	if ticket == nil {
		object := newObject(ticketRef(site))
		label(object, labelTicket, site)
		if err = h.create(ctx, kindConfigMap, object); err == nil || apierrors.IsAlreadyExists(err) {
			err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, syncTimeout, true, func(ctx context.Context) (bool, error) {
				ticket, err := h.ticket(ctx, site)
				return ticket != nil, err
			})
		}
	}
	if err != nil {
		return 0, fmt.Errorf("queue for an install: %w", err)
	}
	place, err := h.place(ctx, site)
	if place == 0 {
		return 0, err
	}
	// A pause that came during this apply found no ticket to give up.
	ledger, err := h.Ledger(ctx, id)
	if err == nil && ledger.Paused {
		err = h.dropTicket(ctx, id)
	}
	return place, err
}

// LeaveQueue gives up the ticket of a site that will not start for now. One that has started keeps its slot.
func (h *Hub) LeaveQueue(ctx context.Context, id contract.UnitID) error {
	if ticket, err := h.ticket(ctx, id.Name); ticket == nil || id.Kind != contract.KindSite {
		return err
	}
	deployment, err := h.Get(ctx, ref(kindClusterDeployment, id.Name, id.Name))
	if deployment != nil || err != nil && !isMissingAPI(err) {
		return err
	}
	return h.dropTicket(ctx, id)
}

func (h *Hub) dropTicket(ctx context.Context, id contract.UnitID) error {
	ticket, err := h.ticket(ctx, id.Name)
	if ticket == nil || id.Kind != contract.KindSite {
		return err
	}
	return h.deleteIfStillOurs(ctx, ticket)
}
