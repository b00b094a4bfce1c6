package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// RosterRef is a roster, as a workflow refers to it.
type RosterRef struct {
	Rollout   string `json:"rollout"`
	ID        string `json:"id"`
	Sites     int    `json:"sites"`
	Canaries  int    `json:"canaries,omitempty"`
	Unmanaged int    `json:"unmanaged,omitempty"`
	// Rules is 0 for a rollout that began before policies were pinned. It goes on as it began, so that its history replays.
	Rules int `json:"rules,omitempty"`
	// Digest is that of the sites' names.
	Digest string `json:"digest,omitempty"`
	// Hubs are those whose policies are pinned, in a rollout that began with several. Absent are those whose sites have yet to be chosen.
	Hubs   []string `json:"hubs,omitempty"`
	Absent []string `json:"absent,omitempty"`
}

// HubsAway are the hubs that some of a rollout's sites wait for, and the Cause for the first.
type HubsAway struct {
	Hubs  []string `json:"hubs,omitempty"`
	Cause string   `json:"cause,omitempty"`
}

// HubWatch asks which hubs a rollout waits for.
type HubWatch struct {
	Roster RosterRef `json:"roster"`
	Marks  Marks     `json:"marks"`
	// Sites are those that are under way, or have just failed.
	Sites []int `json:"sites,omitempty"`
	// Request and Pin are set if absent hubs may join.
	Request *contract.RolloutRequest `json:"request,omitempty"`
	Pin     contract.Pin             `json:"pin,omitempty"`
}

// HubNews is the answer to a HubWatch.
type HubNews struct {
	Away HubsAway `json:"away,omitzero"`
	// Cut are those of its Sites whose hub is away.
	Cut []int `json:"cut,omitempty"`
	// Joined has the roster and the pin, if a hub has joined.
	Joined *Drawn `json:"joined,omitempty"`
}

// RolloutRules is the RosterRef.Rules of a new rollout.
const RolloutRules = 1

// Drawn is what a rollout fixes at its start.
type Drawn struct {
	RosterRef
	Pin contract.Pin `json:"pin,omitempty"`
	// Undoes is set for an undo. Request is then its request with all that it takes over, or else one without the steps that are done.
	Undoes  *contract.RolloutUndo    `json:"undoes,omitempty"`
	Request *contract.RolloutRequest `json:"request,omitempty"`
	Away    HubsAway                 `json:"away,omitzero"`
}

// PinCheck asks whether the named policies are as they were pinned.
type PinCheck struct {
	Names []string     `json:"names"`
	Pin   contract.Pin `json:"pin"`
	// Hubs are those of the RosterRef.
	Hubs []string `json:"hubs,omitempty"`
}

// PinChange is how they have changed. It is zero if they have not.
type PinChange struct {
	What string       `json:"what,omitempty"`
	Now  contract.Pin `json:"now,omitempty"`
}

// RosterOrder asks for the roster of a new rollout.
type RosterOrder struct {
	ID      string                  `json:"id"`
	Request contract.RolloutRequest `json:"request"`
	// Late is that of contract.RolloutInput.
	Late []string `json:"late,omitempty"`
}

// Picking asks which of a roster's sites may start.
type Picking struct {
	Roster RosterRef `json:"roster"`
	// Serial is that of the rollout's last checkpoint.
	Serial int `json:"serial,omitempty"`
	// Pin is the digest that the policies of Steps must have. Both are set only if the rollout has pinned any.
	Pin   string                  `json:"pin,omitempty"`
	Steps contract.OperationSteps `json:"steps,omitzero"`
	// Pins, if set, take the place of Pin for the sites of each hub.
	Pins map[string]string `json:"pins,omitempty"`
	Question
}

// Question asks which sites may start.
type Question struct {
	Marks Marks `json:"marks"`
	// Among limits the choice to the roster's first sites: the canaries, or all.
	Among int `json:"among"`
	// Free is how many may start, of Concurrency at once.
	Free        int                      `json:"free"`
	Concurrency int                      `json:"concurrency"`
	Spread      []contract.RolloutSpread `json:"spread,omitempty"`
	Window      *contract.RolloutWindow  `json:"window,omitempty"`
	// Expected must fit in a site's window. Typical is how long sites do take.
	Expected time.Duration `json:"expected,omitempty"`
	Typical  time.Duration `json:"typical,omitempty"`
	Now      time.Time     `json:"now"`
	// Lanes has one for each step, and Steps is the board's. With none, Free alone bounds the one step.
	Lanes []Lane `json:"lanes,omitempty"`
	Steps Steps  `json:"at,omitempty"`
}

// Lane says which sites may begin one step.
type Lane struct {
	Free int `json:"free,omitempty"`
	// Ahead is true of a step that only Free bounds. Any other also needs one of the Question's places.
	Ahead    bool `json:"ahead,omitempty"`
	AfterAll bool `json:"afterAll,omitempty"`
	// Unfrozen is true of a step that no freeze holds.
	Unfrozen bool `json:"unfrozen,omitempty"`
}

// Answer is the sites that may start, in the roster's order.
type Answer struct {
	Starts []Start `json:"starts,omitempty"`
	// NextOpening is when the next window of a site that could not start opens.
	NextOpening time.Time `json:"nextOpening,omitzero"`
	// Capped counts the sites that wait for a neighbour.
	Capped int `json:"capped,omitempty"`
	// Frozen counts the sites that wait for a freeze, which Freeze describes for the first. Thaws is when the first of them may start.
	Frozen int       `json:"frozen,omitempty"`
	Freeze string    `json:"freeze,omitempty"`
	Thaws  time.Time `json:"thaws,omitzero"`
	// End estimates when the last site will be done.
	End time.Time `json:"end,omitzero"`
	// Changed is true if none may start, since the policies are not as they were pinned.
	Changed bool     `json:"changed,omitempty"`
	Away    HubsAway `json:"away,omitzero"`
}

// Start is a site that may start.
type Start struct {
	Site int    `json:"site"`
	Name string `json:"name"`
	// Closes is the end of its window, if there is one.
	Closes time.Time `json:"closes,omitzero"`
	// Skip, if set, is the cause for which the site is to be left alone.
	Skip string `json:"skip,omitempty"`
}

// Orders are operations for some sites, with the steps that they share.
type Orders struct {
	Steps contract.OperationSteps `json:"steps"`
	Sites []Order                 `json:"sites"`
	// Serial is that of the rollout's last checkpoint.
	Serial int       `json:"serial,omitempty"`
	Roster RosterRef `json:"roster,omitzero"`
	// Pins, if set, have the pin of each hub's sites, for the orders that have none.
	Pins map[string]string `json:"pins,omitempty"`
}

// Order is one site's operation, without its steps.
type Order struct {
	Site string `json:"site"`
	contract.Operation
}

// Marking is a change to a site's ManagedCluster.
type Marking struct {
	Owner
	Marks contract.ClusterMarks `json:"marks"`
	// Operation is set for the marks at an operation's start.
	Operation *contract.OperationRef `json:"operation,omitempty"`
}

// Inspection asks how the upgrade of an operation stands.
type Inspection struct {
	Site string `json:"site"`
	ID   string `json:"id"`
	// Ended is true once the upgrade no longer holds the site.
	Ended bool `json:"ended,omitempty"`
	// Withdraw is the reason to abort it, if its cluster has not started.
	Withdraw string `json:"withdraw,omitempty"`
	// Cancelled is true if the rollout has ended, and Frozen is that of the Operation.
	Cancelled bool `json:"cancelled,omitempty"`
	Frozen    bool `json:"frozen,omitempty"`
}

// Results are a rollout's results by index, and the roster that gives those their names.
type Results struct {
	Roster RosterRef `json:"roster"`
	Board  Board     `json:"board"`
	// StepNames are those of the request.
	StepNames []string `json:"stepNames,omitempty"`
}

// RolloutState is what one run of a rollout hands to the next. The names of its sites are on
// the hub, and only those under way are here.
type RolloutState struct {
	Status contract.RolloutStatus `json:"status"`
	Roster RosterRef              `json:"roster,omitzero"`
	Board  Board                  `json:"board,omitzero"`
	Active []ActiveSite           `json:"flights,omitempty"`
	// Launched counts the operations so far, and Took sums up the Finished ones that succeeded.
	Launched int           `json:"launched,omitempty"`
	Finished int           `json:"finished,omitempty"`
	Took     time.Duration `json:"took,omitempty"`

	// Blocker names a rollout that must complete first, and Unblocked is true once all have.
	Blocker      string `json:"blocker,omitempty"`
	Unblocked    bool   `json:"unblocked,omitempty"`
	PastCanaries bool   `json:"pastCanaries,omitempty"`
	Approved     bool   `json:"approved,omitempty"`
	// Paused is by command. Halted is why the rollout stopped itself, and Accepted the failures that it went on from.
	Paused   bool   `json:"paused,omitempty"`
	Halted   string `json:"halted,omitempty"`
	Accepted int    `json:"accepted,omitempty"`
	// Waived counts the skipped canaries that it went on from.
	Waived int `json:"waived,omitempty"`
	// AcceptedCanaries counts the canaries among the Accepted.
	AcceptedCanaries int `json:"acceptedCanaries,omitempty"`
	// CheckDue is true if the policies may have changed, and Change says how they have.
	CheckDue bool      `json:"checkDue,omitempty"`
	Change   PinChange `json:"change,omitzero"`
	// Repinned is the Number of the last operation that was launched with an earlier pin.
	Repinned int `json:"repinned,omitempty"`
	// Ending is the outcome, once it is decided, and Why its reason.
	Ending contract.RolloutPhase `json:"ending,omitempty"`
	Why    string                `json:"why,omitempty"`
	// Expires is the end of the request's Timeout.
	Expires time.Time `json:"expires,omitzero"`
	// TimeLeft takes its place while a freeze holds any site.
	TimeLeft time.Duration `json:"timeLeft,omitempty"`

	Checkpoints RolloutCheckpoints `json:"checkpoints,omitzero"`

	// Away is what the hubs last said, and NextWatch when to ask them again.
	Away      HubsAway  `json:"away,omitzero"`
	NextWatch time.Time `json:"nextWatch,omitzero"`
	// Doubted are the sites whose failure counts only once their hub is seen to answer.
	Doubted []int `json:"doubted,omitempty"`

	// Picked is the last answer, without its starts. NextPick is when to ask again, and zero for not at all.
	Picked   Answer    `json:"picked,omitzero"`
	PickedAt time.Time `json:"pickedAt,omitzero"`
	NextPick time.Time `json:"nextPick,omitzero"`
	// AskDeferred is when the sites that were busy get another turn.
	AskDeferred time.Time `json:"askDeferred,omitzero"`
}

// RolloutCheckpoints is a rollout's account of its checkpoint on the hub.
type RolloutCheckpoints struct {
	// Serial and Stop are those of the last one that the hub is known to have.
	Serial int  `json:"serial,omitempty"`
	Stop   Stop `json:"stop,omitzero"`
	// Pending is sent unchanged until the hub answers, so that an attempt whose answer was lost is
	// not taken for woken.
	Pending *RolloutCheckpoint `json:"pending,omitempty"`
	// Restored is true while the rollout is stopped on the hub's word.
	Restored bool `json:"restored,omitempty"`
}

// ActiveSite is a site that is under way. A thousand may be carried to the next run, so its keys are
// short, and its times are milliseconds since the rollout started.
type ActiveSite struct {
	Site int    `json:"i"`
	Name string `json:"n"`
	// Number makes the operation's id.
	Number   int   `json:"o"`
	Began    int64 `json:"b"`
	Deadline int64 `json:"d"`
	StartBy  int64 `json:"s,omitempty"`
	// Tell is when to send the site its operation next. It is 0 for a cancellation that has yet to be sent.
	Tell int64 `json:"t"`
	// Finishing is that of its last report.
	Finishing bool `json:"f,omitempty"`
	// Step is that of the course. Cleaning is true if the site has failed, and discards what that left.
	Step     int  `json:"p,omitempty"`
	Cleaning bool `json:"c,omitempty"`
	// Cut is true while its hub is away, when it holds no place. After WasCut, a failure gives it another turn.
	Cut    bool `json:"x,omitempty"`
	WasCut bool `json:"w,omitempty"`
}
