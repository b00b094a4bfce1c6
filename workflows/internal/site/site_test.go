package site

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type change func(*wire.SiteState)

func ready() *wire.SiteState {
	s := &wire.SiteState{}
	s.Desired.Revision = contract.Revision{Repo: "fleet", Digest: "v1"}
	s.Observed.Incarnation, s.Observed.Ledger = "first", wire.LedgerLive
	s.Observed.Look.Install = wire.Install{Stage: wire.StageAvailable, Configured: true}
	s.Site.See(s.Observed.Look.Install)
	return s
}

func asked(command string) change {
	return func(s *wire.SiteState) { s.Desired.Ask(command, wire.Request{}) }
}

func confirmed(mode contract.Mode) change {
	return func(s *wire.SiteState) { s.Confirm(contract.Confirmation{Mode: mode, Incarnation: "first"}) }
}

func operating(step wire.OperationStep) change {
	return func(s *wire.SiteState) {
		s.Site.Operation = &wire.Operation{Step: step, Rollout: &contract.Operation{Deadline: now.Add(time.Hour)}, InspectAt: now.Add(time.Minute)}
	}
}

func TestNextJob(t *testing.T) {
	var (
		commit   change = func(s *wire.SiteState) { s.Desired.Applies++ }
		woken    change = func(s *wire.SiteState) { s.Desired.Looks++ }
		paused   change = func(s *wire.SiteState) { s.Desired.Paused = true }
		removed  change = func(s *wire.SiteState) { s.Desired.Removed = true }
		drifted  change = func(s *wire.SiteState) { s.Observed.Look.Drifted = true }
		fought   change = func(s *wire.SiteState) { s.Observed.Drift = wire.DriftCount{Applies: 12, AppliedAt: now} }
		unread   change = func(s *wire.SiteState) { s.Observed.Ledger = "" }
		tracked  change = func(s *wire.SiteState) { s.Observed.Applied.TrackedBy = "Argo CD" }
		lacking  change = func(s *wire.SiteState) { s.Observed.Applied.Waiting = []string{"a Secret"} }
		fresh    change = func(s *wire.SiteState) { s.Site.Milestones = wire.Milestones{} }
		vanished change = func(s *wire.SiteState) { s.Observed.Look.Install.Stage = wire.StageAbsent }
		overdue  change = func(s *wire.SiteState) { s.Site.Operation.Rollout.Deadline = now }
		inspect  change = func(s *wire.SiteState) { s.Site.Operation.InspectAt = now }
		byItself change = func(s *wire.SiteState) { s.Site.Operation.Rollout = nil }
		restored change = func(s *wire.SiteState) { s.Observed.Former = []string{"first"} }
		tornDown change = func(s *wire.SiteState) {
			s.Observed.Ledger, s.Observed.Teardown.Phase = wire.LedgerTombstone, contract.Deprovisioned
		}
	)
	deleted, reinstalled := confirmed(contract.ModeDelete), confirmed(contract.ModeReinstall)
	enforcing, upgrading := operating(wire.StepEnforcePolicies), operating(wire.StepAwaitUpgrade)
	for _, c := range []struct {
		name    string
		changes []change
		want    string
	}{
		{"settled", nil, jobRest},
		{"no revision yet", []change{func(s *wire.SiteState) { *s = wire.SiteState{} }}, unit.JobAwaitGit},
		{"the ledger comes before a commit", []change{unread, commit}, unit.JobReadLedger},
		{"a commit comes before a look", []change{commit, woken}, unit.JobConverge},
		{"a paused site applies nothing", []change{commit, drifted, paused}, jobRest},
		{"a paused site still looks", []change{commit, woken, paused}, unit.JobLook},
		{"drift", []change{drifted}, unit.JobConverge},
		{"drift is not judged by an old look", []change{drifted, woken}, unit.JobLook},
		{"drift that keeps coming waits", []change{drifted, fought}, jobRest},
		{"another tool's", []change{tracked, fresh}, unit.JobAwaitAdoption},
		{"adopted", []change{tracked, commit, asked(contract.CommandAdopt)}, unit.JobAdopt},
		{"new", []change{fresh}, jobProvision},
		{"its ClusterDeployment has gone", []change{vanished}, jobProvision},
		{"an installed site is not blocked", []change{lacking}, jobRest},
		{"gone from Git", []change{removed, commit}, unit.JobHold},
		{"a confirmation comes before all that", []change{removed, commit, deleted}, unit.JobTearDown},
		{"torn down, whatever Git says", []change{deleted, tornDown, commit}, unit.JobStayDeprovisioned},
		{"reprovisioned", []change{deleted, tornDown, asked(contract.CommandReprovision)}, unit.JobReprovision},
		{"a reinstall tears down", []change{reinstalled}, unit.JobTearDown},
		{"and goes straight on", []change{reinstalled, tornDown}, unit.JobReprovision},
		{"but only once", []change{reinstalled, tornDown, restored}, unit.JobStayDeprovisioned},
		{"a node's removal", []change{asked(contract.CommandRemoveNode)}, jobRemoveNode},
		{"waits during a pause", []change{asked(contract.CommandRemoveNode), paused}, jobRest},
		{"a rollout's policies", []change{enforcing}, jobOperate},
		{"wait for a commit", []change{enforcing, commit}, unit.JobConverge},
		{"but not past their deadline", []change{enforcing, commit, overdue}, jobFinishOperation},
		{"a pause ends them", []change{enforcing, paused}, jobFinishOperation},
		{"and a deprovision", []change{enforcing, deleted}, jobFinishOperation},
		{"an upgrade starts before a commit", []change{operating(wire.StepStartUpgrade), byItself, commit}, jobStartUpgrade},
		{"and the site rests meanwhile", []change{upgrading, byItself}, jobRest},
		{"a rollout's upgrade outlasts its deadline", []change{upgrading, overdue}, jobRest},
		{"and is inspected even when the site has left Git", []change{upgrading, removed, inspect}, jobInspectUpgrade},
	} {
		state := ready()
		for _, apply := range c.changes {
			apply(state)
		}
		assert.Equal(t, c.want, next(state, now), c.name)
	}
}
