package workflows

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

var testKeys = auth.Keys{strings.Repeat("k", auth.MinKeyLength)}

// withApprovals gives the stage's worker the tests' key.
func (s *stage) withApprovals(required bool) {
	approvals, err := Approvals(testKeys, required)
	require.NoError(s.t, err)
	prepare := s.prepare
	s.prepare = func() (input any) {
		s.env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute, Interceptors: []interceptor.WorkerInterceptor{&actors{stage: s}, approvals}})
		if prepare != nil {
			input = prepare()
		}
		return input
	}
}

func onGuarded(t *testing.T, unit contract.UnitID, required bool, script func(*world)) {
	w := newWorld(t, unit)
	w.withApprovals(required)
	w.run(unit.Kind.Workflow(), func() { script(w) })
}

func (s *stage) approve(terms auth.Terms) string {
	token, err := testKeys.Issue(terms, "kari", s.env.Now().Add(10*time.Minute))
	require.NoError(s.t, err)
	return token
}

func (w *world) approved(name string, c contract.Command) contract.Command {
	c.Approval = w.approve(auth.TermsForDestructive(w.status(), name, c))
	return c
}

// refusesCommand sends a command both ways.
func (w *world) refusesCommand(name string, c contract.Command, reason string) {
	w.t.Helper()
	require.ErrorContains(w.t, w.update(name, c), reason)
	w.command(name, c)
	require.Contains(w.t, w.status().Refusal.Reason, reason)
}

func TestWhereApprovalsAreRequiredOnlyTheRightOneDeprovisions(t *testing.T) {
	onGuarded(t, contract.Site("oslo"), true, func(w *world) {
		w.bringTo(contract.Ready)
		const name = contract.CommandDeprovision
		w.refusesCommand(name, w.confirmation(), "`ztpflow approve deprovision site/oslo`")
		w.refusesCommand(name, contract.Command{Confirm: "oslo", Approval: "yes"}, "cannot be read")
		w.refusesCommand(name, w.approved(contract.CommandReinstall, w.confirmation()), "is for reinstall")
		release := w.approved(name, contract.Command{Confirm: "oslo", Mode: contract.ModeRelease})
		w.refusesCommand(name, contract.Command{Confirm: "oslo", Approval: release.Approval}, "another mode")
		w.after(10 * time.Minute)
		w.refusesCommand(name, release, "expired")
		require.Nil(t, w.ledger.Tombstone)

		require.NoError(t, w.update(contract.CommandPause, nil), "what deletes nothing needs no approval")
		w.command(name, w.approved(name, w.confirmation()))
		require.Equal(t, "kari", w.is(contract.Deprovisioned).Deprovision.By)
	})
}

func TestAnApprovalDoesNotOutliveItsProvisioning(t *testing.T) {
	onGuarded(t, contract.Site("oslo"), true, func(w *world) {
		w.bringTo(contract.Ready)
		spare := w.approved(contract.CommandDeprovision, w.confirmation())
		require.NoError(t, w.update(contract.CommandDeprovision, w.approved(contract.CommandDeprovision, w.confirmation())))
		w.after(moment)
		w.refusesCommand(contract.CommandReprovision, w.confirmation(), "needs an approval")
		w.command(contract.CommandReprovision, w.approved(contract.CommandReprovision, w.confirmation()))
		w.refusesCommand(contract.CommandDeprovision, spare, "provisioned anew")
	})
}

func TestAnApprovalIsGoodOnce(t *testing.T) {
	onGuarded(t, contract.PolicySet("ztp", "common"), true, func(w *world) {
		w.dropped = "one object"
		w.push("v1")
		prune := w.approved(contract.CommandDeprovision, contract.Command{Confirm: w.unit.Name, Mode: contract.ModePrune})
		w.command(contract.CommandDeprovision, prune)
		require.Len(t, w.pruned, 1)

		w.dropped = "one object"
		w.push("v2")
		w.refusesCommand(contract.CommandDeprovision, prune, "has been used")
		require.Len(t, w.pruned, 1)
	})
}

func TestAUnitStartedByHandWithAStateEnds(t *testing.T) {
	env := new(testsuite.WorkflowTestSuite).NewTestWorkflowEnvironment()
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: "site/oslo"})
	Register(env)
	env.ExecuteWorkflow(contract.WorkflowSite, &wire.UnitState{Generation: wire.Generation})
	require.ErrorContains(t, env.GetWorkflowError(), "takes no input")
}

func TestARequirementWithNoKeyIsRefused(t *testing.T) {
	_, err := Approvals(nil, true)
	require.ErrorContains(t, err, "no key")
	_, err = Approvals([]string{"short"}, false)
	require.ErrorContains(t, err, "fewer than")
}

func TestAnUpgradesRequesterIsVouchedForOrMarked(t *testing.T) {
	request := contract.UpgradeRequest{To: "4.19.3", By: "ola"}
	for want, vouch := range map[string]bool{"kari": true, "ola (self-declared)": false} {
		w, started := newWorld(t, contract.Site("oslo")), contract.UpgradeInput{}
		w.withApprovals(false)
		w.scheduled = func(name string, input []byte) {
			if name == contract.WorkflowUpgrade {
				started = decoded[contract.UpgradeInput](input)
			}
		}
		w.run(contract.WorkflowSite, func() {
			w.bringTo(contract.Ready)
			token := ""
			if vouch {
				token = w.approve(auth.TermsFor("site/oslo", contract.CommandUpgrade, request))
			}
			w.signal(contract.CommandUpgrade, json.RawMessage(`{"to":"4.19.3","by":"ola","approval":"`+token+`"}`))
			w.after(moment)
			require.Equal(t, want, started.Request.By)
		})
	}
}

func TestOnlyAVouchedNameGoesUnmarked(t *testing.T) {
	require.Equal(t, "ola (self-declared)", flow.Sender{Name: "ola", SelfDeclared: true}.Marked())
	require.Equal(t, "kari", flow.Sender{Name: "kari"}.Marked())

	long := contract.UpgradeCommand{By: flow.Sender{Name: strings.Repeat("å", 500), SelfDeclared: true}.Marked()}
	require.NoError(t, long.Validate(contract.CommandAbort))
	require.True(t, strings.HasSuffix(long.By, "å (self-declared)"))
}

func TestARolloutRecordsWhoStartedItAndWhoAbortedIt(t *testing.T) {
	for _, c := range []struct{ approvedFor, by, message string }{
		{"", "ola (self-declared)", "aborted by per (self-declared)"},
		{"rollout/spring", "kari", "aborted by per (self-declared)"},
		{"rollout/autumn", "ola (self-declared)", "the approval is for Rollout of rollout/autumn"},
	} {
		f := newFleet(t, 1, contract.RolloutRequest{MaxConcurrency: 1, Paused: true, By: "ola"})
		f.prepare = func() any {
			input := contract.RolloutInput{Request: f.request}
			if c.approvedFor != "" {
				input.Approval = f.approve(auth.TermsFor(c.approvedFor, contract.WorkflowRollout, f.request))
			}
			return input
		}
		f.withApprovals(false)
		f.roll(func() {
			if f.after(moment); !f.ended {
				f.signal(contract.CommandAbort, contract.RolloutCommand{By: "per"})
				f.after(moment)
			}
			status := ask[contract.RolloutStatus](f.stage)
			require.Equal(t, c.by, status.By)
			require.Contains(t, status.Message, c.message)
			if events := report.InOrder(report.OfRollout(status)); status.Phase != contract.RolloutRefused {
				require.Len(t, events, 2)
				require.Equal(t, []string{contract.CommandAbort, "per"}, []string{events[1].Command, events[1].By})
			}
		})
	}
}

func TestAForcedRolloutNeedsAnApproval(t *testing.T) {
	for _, approved := range []bool{false, true} {
		f := newFleet(t, 1, contract.RolloutRequest{MaxConcurrency: 1, Paused: true, Upgrade: &contract.UpgradeRequest{To: "4.19.3", Force: true}})
		f.prepare = func() any {
			input := contract.RolloutInput{Request: f.request}
			if approved {
				input.Approval = f.approve(auth.TermsFor("rollout/spring", contract.WorkflowRollout, f.request))
			}
			return input
		}
		f.withApprovals(true)
		f.roll(func() {
			f.after(moment)
			require.Equal(t, !approved, strings.Contains(ask[contract.RolloutStatus](f.stage).Message, "`force` needs an approval"))
		})
	}
}

func TestEveryDestructiveCommandNeedsItsApproval(t *testing.T) {
	for _, name := range slices.DeleteFunc(contract.KindSite.Commands(), func(name string) bool { return !contract.Destructive(name) }) {
		onGuarded(t, contract.Site("oslo"), true, func(w *world) {
			w.nodes = []wire.Node{{Name: "w1", Worker: true}}
			w.bringTo(contract.Ready)
			request := w.confirmation()
			switch name {
			case contract.CommandRemoveNode:
				request.Confirm = "w1"
			case contract.CommandMove:
				w.giveTo("south")
				request.To = "south"
			case contract.CommandAccept:
				w.push(harmful)
				request = w.acceptance()
			case contract.CommandReprovision:
				w.command(contract.CommandDeprovision, w.approved(contract.CommandDeprovision, w.confirmation()))
			case contract.CommandForce:
				w.stuck, request.Finalizers = contract.Detaching, []string{"example.com/hold"}
				w.command(contract.CommandDeprovision, w.approved(contract.CommandDeprovision, w.confirmation()))
				w.after(time.Hour)
			}
			w.refusesCommand(name, request, name+" needs an approval")
			require.NoError(t, w.update(name, w.approved(name, request)), name)
		})
	}
}

func TestATrailerIsSelfDeclaredAndCountsOnlyWhereNoApprovalIsRequired(t *testing.T) {
	for _, required := range []bool{false, true} {
		onGuarded(t, contract.Site("oslo"), required, func(w *world) {
			w.bringTo(contract.Ready)
			removal := w.removal()
			removal.Trailer = &contract.Trailer{Commit: "abc", Author: "ola"}
			if w.send(removal); required {
				require.Contains(t, w.is(contract.PendingDeprovision).Refusal.Reason, "only with an approval")
			} else {
				require.True(t, w.is(contract.Deprovisioned).Deprovision.SelfDeclared)
			}
		})
	}
}

func TestABareSignalIsRecordedAsSelfDeclared(t *testing.T) {
	onGuarded(t, contract.Site("oslo"), false, func(w *world) {
		w.bringTo(contract.Ready)
		require.ErrorContains(t, w.update(contract.CommandDeprovision, json.RawMessage(`{"confirm":"oslo","selfDeclared":false}`)), "unknown field")
		w.command(contract.CommandDeprovision, w.confirmation())
		require.True(t, w.is(contract.Deprovisioned).Deprovision.SelfDeclared)
	})
}
