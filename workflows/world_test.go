package workflows

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var testDeadlines = wire.Deadlines{Blocked: 30 * time.Minute, Install: 2 * time.Hour, Policy: time.Hour, Teardown: 15 * time.Minute}

// world is a unit's stage, with a model of Git and of the hub behind its activities.
type world struct {
	*stage
	unit    contract.UnitID
	commits int

	ledger       wire.Ledger
	incarnations int
	// applied is the digest whose objects are on the hub, if any are.
	applied     string
	install     wire.Install
	hazards     wire.Hazards
	propagation wire.Propagation
	missing     string
	refuses     bool
	dropped     string
	pruned      []string
	nodes       []wire.Node
	// withheld and inherited are what each apply says of a hand-written site.
	withheld, inherited bool
	// harmed are the harmful digests that were applied.
	harmed []string
	// drifting is a field that changes again as soon as it is put back.
	drifting  bool
	lastApply wire.ApplyRequest
	// policies are those that do not comply yet, in wave order.
	policies []string
	enforced string
	// stuck is the phase of the teardown in which a finalizer does not clear.
	stuck contract.Phase
	late  bool

	// upgrade is how an operation's upgrade stands, and marks the labels that operations removed.
	upgrade     contract.OperationReport
	withdrawing bool
	marks       []string
	reports     []contract.OperationReport

	moves

	// slow activities take that long, and failing ones fail that many more times.
	slow    map[string]time.Duration
	failing map[string]int
}

const (
	badDigest = "bad"
	// harmful begins a digest that would install over the machine of the site "bergen".
	harmful = "harmful"
)

func newWorld(t *testing.T, unit contract.UnitID) *world {
	w := &world{unit: unit, slow: map[string]time.Duration{}, failing: map[string]int{}}
	w.stage = &stage{t: t, id: unit.String(), play: w.play}
	w.signalled = func(payload any) { w.reports = append(w.reports, payload.(contract.OperationReport)) }
	w.install = wire.Install{Stage: wire.StageAbsent, Message: "no ClusterDeployment"}
	return w
}

func onSite(t *testing.T, script func(*world)) { onUnit(t, contract.Site("oslo"), script) }

func onUnit(t *testing.T, unit contract.UnitID, script func(*world)) {
	w := newWorld(t, unit)
	w.run(unit.Kind.Workflow(), func() { script(w) })
}

func (w *world) revision(digest string) contract.Revision {
	w.commits++
	return contract.Revision{Repo: "fleet", Commit: fmt.Sprint("commit", w.commits), At: w.env.Now(), Path: "oslo.yaml", Digest: digest}
}

func (w *world) removal() contract.Revision {
	r := w.revision("")
	r.Path, r.Removed = "", true
	return r
}

func (w *world) unreadable() contract.Revision {
	r := w.revision("")
	r.Path, r.Partial, r.Problems = "", true, []contract.Problem{{File: "oslo.yaml", Line: 3, Cause: "not YAML"}}
	return r
}

func (w *world) send(r contract.Revision) {
	w.signal(contract.SignalRevision, r)
	w.after(moment)
}

func (w *world) push(digest string) { w.send(w.revision(digest)) }

func (w *world) command(name string, c contract.Command) {
	w.signal(name, c)
	w.after(moment)
}

func (w *world) confirmation() contract.Command {
	return contract.Command{Confirm: w.unit.Name, By: "ops"}
}

func (w *world) acceptance() contract.Command {
	return contract.Command{Confirm: w.unit.Name, Replaces: []string{"bergen"}}
}

// wake is what the watcher does after the hub has changed.
func (w *world) wake() {
	w.signal(contract.SignalWake, nil)
	w.after(moment)
}

func (w *world) reach(stage wire.Stage, message string) {
	w.install.Stage, w.install.Message = stage, message
	w.wake()
}

func (w *world) status() contract.Status { return ask[contract.Status](w.stage) }

func (w *world) is(phase contract.Phase, says ...string) contract.Status {
	w.t.Helper()
	status := w.status()
	require.Equal(w.t, phase, status.Phase, status.Message)
	for _, text := range says {
		require.Contains(w.t, status.Message, text)
	}
	return status
}

// bringTo takes a new site to a phase.
func (w *world) bringTo(phase contract.Phase) {
	w.t.Helper()
	digest := "v1"
	switch phase {
	case contract.Pending:
		digest = badDigest
	case contract.Blocked:
		w.missing = "Secret oslo/pull does not exist"
	case contract.Configuring:
		w.policies = []string{"first", "second"}
	}
	w.push(digest)
	switch phase {
	case contract.Failed:
		w.reach(wire.StageFailed, "the disk is too slow")
	case contract.Configuring, contract.Ready:
		w.reach(wire.StageAvailable, "")
	case contract.PendingDeprovision:
		w.send(w.removal())
	case contract.Detaching, contract.Deleting, contract.Deprovisioned:
		w.stuck = phase
		w.command(contract.CommandDeprovision, w.confirmation())
	}
	w.is(phase)
}

var errFenced = temporal.NewNonRetryableApplicationError("fenced", wire.ErrorFenced, nil)

func (w *world) play(ctx workflow.Context, name string, input []byte) (any, error) {
	if err := workflow.Sleep(ctx, max(w.slow[name], 100*time.Millisecond)); err != nil {
		return nil, err
	}
	if w.failing[name] > 0 {
		w.failing[name]--
		return nil, temporal.NewApplicationError("the hub is down", "")
	}
	owner := wire.Owner{}
	if name != contract.WorkflowUpgrade {
		owner = decoded[wire.Owner](input)
	}
	mayWrite := w.ledger.Tombstone == nil && owner.Incarnation == w.ledger.Incarnation
	switch name {
	case "Enrol":
		if home := w.home; home != nil {
			w.home = nil
			return wire.Enrolment{Home: home}, nil
		}
		if w.ledger.Incarnation == "" {
			w.reincarnate()
		}
		return wire.Enrolment{Ledger: new(w.ledger)}, nil
	case "Entomb":
		if w.missing != "" && decoded[wire.TombstoneRequest](input).Revision.Digest != "" {
			return nil, temporal.NewNonRetryableApplicationError(w.missing, contract.ErrorRefused, nil)
		}
		if confirmed := decoded[wire.TombstoneRequest](input).Confirmation; confirmed.Incarnation == w.ledger.Incarnation &&
			confirmed.Overrides(w.ledger.Tombstone) {
			w.ledger.Tombstone = &confirmed
		}
		return new(w.ledger), nil
	case "Revive":
		if w.ledger.Finished && owner.Incarnation == w.ledger.Incarnation {
			w.reincarnate()
		}
		return new(w.ledger), nil
	case "Move", "Depart", "ReadRevision":
		return w.playMove(ctx, name, input)
	case "FindTALM":
		return false, nil
	case "Forget":
		return w.applied == "", nil
	case "Observe":
		return w.look(decoded[wire.Watch](input)), nil
	case "AwaitInstall":
		wait := decoded[wire.InstallWait](input)
		err := workflow.Await(ctx, func() bool { return w.look(wait.Watch).Fingerprint() != wait.Known.Fingerprint() })
		return w.look(wait.Watch), err
	case "AwaitPolicies":
		wait := decoded[wire.PolicyWait](input)
		configured := func() bool { return w.install.Configured && wait.Only == nil }
		err := workflow.Await(ctx, func() bool { return configured() || !w.waves().Same(wait.Known) })
		return wire.PolicyStep{Waves: w.waves(), Configured: configured(), Deadline: testDeadlines.Policy}, err
	case "InspectUpgrade":
		w.withdrawing = decoded[wire.Inspection](input).Withdraw != ""
		return w.upgrade, nil
	case "Detach", "Delete":
		return w.tearDown(ctx, decoded[wire.TeardownWait](input))
	case contract.WorkflowUpgrade:
		return workflow.Execution{}, nil
	}
	policy := decoded[wire.Enforcement](input).Policy
	if !mayWrite && (name != "Enforce" || policy.Name != "") {
		return nil, errFenced
	}
	switch name {
	case "Apply":
		return w.apply(decoded[wire.ApplyRequest](input)), nil
	case "Enforce":
		w.enforced = policy.Name
		return policy, nil
	case "RemoveNode":
		node := decoded[wire.NodeWait](input).Node
		w.nodes = slices.DeleteFunc(slices.Clone(w.nodes), func(n wire.Node) bool { return n == node })
		return wire.TeardownStep{TeardownState: wire.TeardownState{Phase: contract.Deprovisioned}}, nil
	case "MarkCluster":
		w.marks = append(w.marks, decoded[wire.Marking](input).Marks.RemoveLabels...)
		return struct{}{}, nil
	case "MarkConfigured":
		w.enforced, w.install.Configured = "", true
		return w.look(decoded[wire.ConfiguredSite](input).Watch), nil
	}
	panic("no such activity: " + name)
}

func (w *world) reincarnate() {
	w.incarnations++
	w.ledger = wire.Ledger{Owner: wire.Owner{Unit: w.unit, Incarnation: fmt.Sprint("life", w.incarnations)}}
}

func (w *world) look(watch wire.Watch) wire.Look {
	look := wire.Look{Deadlines: testDeadlines}
	look.NeedsChanged = len(watch.Needs) > 0 && w.missing == ""
	look.Drifted = w.drifting
	switch {
	case watch.Remains:
		look.Remains = w.late
	case w.unit.Kind == contract.KindSite:
		look.Install, look.Hazards = w.install, w.hazards
	default:
		look.Propagation = w.propagation
	}
	return look
}

func (w *world) apply(request wire.ApplyRequest) wire.Applied {
	applied := wire.Applied{Watch: wire.Watch{Unit: w.unit}, Withheld: w.withheld, Inherited: w.inherited}
	switch {
	case request.Revision.Digest == badDigest:
		applied.Problems = []contract.Problem{{File: "oslo.yaml", Line: 7, Cause: "no master node"}}
	case w.missing != "":
		w.applied = request.Revision.Digest
		applied.Changes, applied.Waiting, applied.Refused = &contract.ChangeCount{}, []string{w.missing}, w.refuses
		if !w.refuses {
			applied.Watch.Needs = []wire.Need{{}}
		}
	case strings.HasPrefix(request.Revision.Digest, harmful) && !w.hasHarmed(request.Revision.Digest) && request.Accepted == nil:
		applied.Changes, applied.Unaccepted, applied.Replaces = &contract.ChangeCount{}, []string{"it wipes a machine"}, []string{"bergen"}
		if applied.Held = applied.Unaccepted; !w.install.Installed() {
			applied.Waiting = applied.Held
		}
	default:
		if request.Accepted != nil {
			w.harmed = append(w.harmed, request.Revision.Digest)
		}
		w.applied, applied.Changes = request.Revision.Digest, &contract.ChangeCount{}
		if w.install.Stage == wire.StageAbsent && !request.WasInstalled {
			w.install = wire.Install{Stage: wire.StagePreparing, Message: "waiting for the hosts"}
		}
		if request.Prune != "" && request.Prune == w.dropped {
			w.pruned, w.dropped = append(w.pruned, w.dropped), ""
		}
		applied.DroppedID, applied.Nodes, w.lastApply = w.dropped, w.nodes, request
		if w.drifting && request.Contested == nil {
			applied.Reverted = []string{"rack"}
		}
	}
	applied.Look = w.look(applied.Watch)
	return applied
}

func (w *world) hasHarmed(digest string) bool {
	return w.applied == digest && slices.Contains(w.harmed, digest)
}

func (w *world) waves() wire.Waves {
	if len(w.policies) == 0 {
		return wire.Waves{Done: true}
	}
	return wire.Waves{Current: wire.PolicyRef{Namespace: "ztp", Name: w.policies[0]}, Enforce: true, Message: "policy " + w.policies[0] + " is violated"}
}

func (w *world) tearDown(ctx workflow.Context, wait wire.TeardownWait) (any, error) {
	if w.ledger.Tombstone == nil || wait.Incarnation != w.ledger.Incarnation {
		return nil, errFenced
	}
	w.enforced = ""
	step := wire.TeardownStep{Deadline: testDeadlines.Teardown}
	step.Phase = wait.Known.Phase
	if w.stuck == step.Phase && wait.Known.Step != "stuck" {
		step.Step, step.Message, step.Finalizers = "stuck", "held by the finalizers example.com/hold", "example.com/hold"
		return step, nil
	}
	if err := workflow.Await(ctx, func() bool { return w.stuck != step.Phase }); err != nil {
		return nil, err
	}
	if step.Phase == contract.Detaching {
		step.Phase = contract.Deleting
		return step, nil
	}
	if w.ledger.Tombstone.Mode != contract.ModeRelease {
		w.applied, w.late, w.install = "", false, wire.Install{Stage: wire.StageAbsent}
	}
	w.ledger.Finished, step.Phase = true, contract.Deprovisioned
	return step, nil
}

// since returns the activities asked for since the given count of them.
func (w *world) since(calls int) []string { return slices.Clone(w.calls[calls:]) }
