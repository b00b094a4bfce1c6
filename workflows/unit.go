package workflows

import (
	"cmp"
	"errors"
	"time"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// UnitState is what one run of a unit's workflow hands to the next.
type UnitState struct {
	Status contract.Status `json:"status"`
	// Revision is the newest that has arrived, and Good the last that could be applied.
	Revision contract.Revision `json:"revision"`
	Good     contract.Revision `json:"good,omitzero"`
	// Due is true while the revision has yet to be applied.
	Due bool `json:"due,omitempty"`
	// Trailer is the commit of the last trailer that was acted on.
	Trailer string `json:"trailer,omitempty"`
	// Enrolled is true once Status.Incarnation is the ledger's.
	Enrolled bool `json:"enrolled,omitempty"`
	// Former are the incarnations that the unit has left behind, the latest first.
	Former []string `json:"former,omitempty"`
	// Wait tells the current wait from the last, and Deadline is when it counts as stalled.
	Wait     string    `json:"wait,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Cutoff, if set, interrupts whatever the unit is waiting for.
	Cutoff         time.Time `json:"cutoff,omitzero"`
	Life           life      `json:"life"`
	HistoryRequest chronicle `json:"chronicle,omitzero"`
	// Upgrades counts those that a site has accepted.
	Upgrades   int        `json:"upgrades,omitempty"`
	Operations operations `json:"operations,omitzero"`
}

// life is the part of the state that belongs to one incarnation.
type life struct {
	// Waiting, Refused, Settled, Nodes and DroppedID come from the last apply. Prune is a confirmed DroppedID.
	Waiting   []string    `json:"waiting,omitempty"`
	Refused   bool        `json:"refused,omitempty"`
	Settled   bool        `json:"settled,omitempty"`
	Nodes     []wire.Node `json:"nodes,omitempty"`
	DroppedID string      `json:"droppedID,omitempty"`
	Prune     string      `json:"prune,omitempty"`
	Drift     drift       `json:"drift,omitzero"`
	// Accepted is an accept that has yet to be carried out.
	Accepted *acceptance `json:"accepted,omitempty"`
	// Insist, Adopting and Force are a retry, an adopt and a force that have yet to be carried out.
	Insist   bool     `json:"insist,omitempty"`
	Adopting bool     `json:"adopting,omitempty"`
	Force    []string `json:"force,omitempty"`

	Watch wire.Watch `json:"watch,omitzero"`
	Look  wire.Look  `json:"look,omitzero"`
	// Current is true while nothing says that Look is out of date, and Watched while the watcher knows it.
	Current bool `json:"current,omitempty"`
	Watched bool `json:"watched,omitempty"`

	Site siteLife `json:"site,omitzero"`

	// Entombed is true once the hub holds the tombstone, and Reviving once it is to be lifted.
	Entombed bool              `json:"entombed,omitempty"`
	Teardown wire.TeardownStep `json:"teardown,omitzero"`
	Reviving bool              `json:"reviving,omitempty"`
}

// unit is the life that sites, policy sets and resources share.
type unit struct {
	UnitState
	inbox inbox
	clock func() time.Time
	log   log.Logger
	// news is true when something has arrived that the current step may not reflect.
	news bool
	// wakes counts the watcher's signals, so that one that comes during a look is not lost.
	wakes int
	// inFlight is a write that a deprovision overtook, and has to wait for.
	inFlight workflow.Future
	// onErrand is true during a step that is over before a new memo could be seen.
	onErrand bool
	failure  failure
	alarm    alarm
	// shown is the memo that was last published, so that only a change costs an event.
	shown string
}

var (
	// errAgain sends the unit back to the top of its loop. Steps that are done are passed over there.
	errAgain = errors.New("look again")
	// errEnded closes the workflow, unless something has arrived meanwhile.
	errEnded = errors.New("the unit has ended")
)

type step func(workflow.Context) error

func inOrder(ctx workflow.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func newUnit(ctx workflow.Context, carried *UnitState) (*unit, error) {
	u := &unit{clock: func() time.Time { return workflow.Now(ctx) }, log: workflow.GetLogger(ctx)}
	if carried != nil {
		u.UnitState = *carried
	} else {
		id, err := contract.ParseUnitID(workflow.GetInfo(ctx).WorkflowExecution.ID)
		if err != nil {
			return nil, temporal.NewNonRetryableApplicationError(err.Error(), contract.ErrorRefused, nil)
		}
		u.Status.UnitID = id
		u.enter(contract.Pending, "waiting for its definition from Git")
	}
	return u, u.openInbox(ctx)
}

// live runs the unit until its history is long. provision is its life while Git defines it,
// and hold its life while Git does not. The steps of first come before either.
func (u *unit) live(ctx workflow.Context, provision, hold step, first ...step) error {
	for {
		u.inbox.drain()
		u.news = false
		if historyIsLong(ctx) && (u.inFlight == nil || u.inFlight.IsReady()) {
			if err := u.finishHandlers(ctx); err != nil {
				return err
			}
			return workflow.NewContinueAsNewError(ctx, u.Status.Kind.Workflow(), &u.UnitState)
		}
		err := inOrder(ctx, first...)
		switch {
		case err != nil:
		case u.Status.Repo == "":
			err = u.sleep(ctx, 0)
		case u.Status.Deprovision != nil:
			err = u.deprovision(ctx)
		case !u.Enrolled:
			err = u.enrol(ctx)
		case u.Status.Removed:
			err = hold(ctx)
		default:
			err = provision(ctx)
		}
		if errors.Is(err, errEnded) {
			if err := u.finishHandlers(ctx); err != nil || !u.news {
				return err
			}
		} else if err != nil && !errors.Is(err, errAgain) {
			return err
		}
	}
}

// finishHandlers leaves no update unanswered and no signal untaken, before a run ends.
func (u *unit) finishHandlers(ctx workflow.Context) error {
	u.record(ctx)
	if err := workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) }); err != nil {
		return err
	}
	u.inbox.drain()
	return u.publish(ctx)
}

func (u *unit) owner() wire.Owner {
	return wire.Owner{Unit: u.Status.UnitID, Incarnation: u.Status.Incarnation}
}

func (u *unit) claim() wire.Claim {
	return wire.Claim{Owner: u.owner(), Repo: u.Status.Repo}
}

// enrol asks the hub who the unit is, since the hub outlives any workflow.
func (u *unit) enrol(ctx workflow.Context) error {
	if u.Status.Phase == contract.Pending {
		u.enter(contract.Pending, "reading its ledger on the hub")
	}
	found, err := errand(ctx, u, "Read the ledger on the hub", units.Enrol, u.claim())
	if err == nil {
		u.follow(found.Ledger)
		u.Status.Upgrade = cmp.Or(u.Status.Upgrade, found.Upgrade)
	}
	return err
}

// doubt is for when the hub knows better than this run, as after a reset or a restore. A confirmation
// is put to it again: a ledger that was lost takes it, and one that has moved on refuses it.
func (u *unit) doubt() {
	u.Enrolled, u.Life.Entombed, u.Life.Teardown, u.Life.Site.Enforced = false, false, wire.TeardownStep{}, nil
}

// follow takes the ledger's word for the unit's incarnation and its tombstone.
func (u *unit) follow(ledger *wire.Ledger) {
	if ledger.Incarnation != u.Status.Incarnation {
		u.Life, u.Good, u.Due = life{}, contract.Revision{}, true
		u.Status.Incarnation, u.Status.Version, u.Status.Compliance = ledger.Incarnation, "", nil
		u.Status.Paused = u.Status.Paused || ledger.Paused
		u.show(wire.Applied{})
	}
	u.Enrolled, u.Life.Entombed = true, ledger.Tombstone != nil
	if u.Life.Entombed {
		u.Status.Deprovision = ledger.Tombstone
	}
	if ledger.Finished {
		u.Life.Teardown.Phase = contract.Deprovisioned
	}
}
