package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

type gitWorld struct {
	*stage
	fetched    wire.Fetched
	failing    string
	result     wire.Dispatched
	dispatches []wire.Dispatch
	catchUps   []string
}

const testPoll = 10 * time.Minute

func onRepo(t *testing.T, script func(*gitWorld)) {
	g := &gitWorld{fetched: wire.Fetched{Head: "c1", Poll: testPoll}}
	g.stage = &stage{t: t, id: contract.RepoWorkflowID("fleet"), play: func(ctx workflow.Context, name string, input []byte) (any, error) {
		fetched := g.fetched
		if err := workflow.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
		if name == g.failing {
			return nil, temporal.NewApplicationError(name+" is down", "")
		}
		if name == "CatchUp" {
			g.catchUps = append(g.catchUps, decoded[wire.Dispatch](input).Head)
			return nil, workflow.Sleep(ctx, time.Hour)
		}
		if name == "Fetch" {
			return fetched, nil
		}
		g.dispatches = append(g.dispatches, decoded[wire.Dispatch](input))
		return g.result, nil
	}}
	g.run(contract.WorkflowRepo, func() {
		g.after(moment)
		script(g)
	})
}

func (g *gitWorld) push(head string) {
	g.fetched.Head = head
	g.signal(contract.SignalSync, nil)
	g.after(moment)
}

func (g *gitWorld) last() wire.Dispatch { return g.dispatches[len(g.dispatches)-1] }

func TestAFloodOfWebhooksMakesTwoSyncsAndMissesNoPush(t *testing.T) {
	onRepo(t, func(g *gitWorld) {
		fetches := g.count("Fetch")
		for range 100 {
			g.signal(contract.SignalSync, "any payload")
			g.after(time.Millisecond)
		}
		g.push("c2")
		require.Equal(t, 2, g.count("Fetch")-fetches)
		require.Equal(t, "c2", ask[contract.RepoStatus](g.stage).Commit)
	})
}

func TestPollingFindsAPushThatNoWebhookAnnounced(t *testing.T) {
	onRepo(t, func(g *gitWorld) {
		g.after(testPoll)
		require.Len(t, g.dispatches, 1, "an unchanged head is not dispatched")
		g.fetched.Head = "c2"
		g.after(testPoll)
		require.Equal(t, []string{"c1", "c2"}, []string{g.last().Base, g.last().Head})
		require.False(t, g.last().Audit)
	})
}

func TestTheBaseAdvancesOnlyOnceEveryUnitIsTold(t *testing.T) {
	for _, activity := range []string{"Fetch", "Dispatch"} {
		onRepo(t, func(g *gitWorld) {
			g.failing = activity
			g.push("c2")
			status := ask[contract.RepoStatus](g.stage)
			require.Equal(t, []string{"c1", activity + " is down"}, []string{status.Commit, status.Error})
			g.failing = ""
			g.push("c2")
			require.Equal(t, "c1", g.last().Base)
			require.Equal(t, activity == "Dispatch", g.last().Audit, "some units may have heard of c2")
			require.Empty(t, ask[contract.RepoStatus](g.stage).Error)
		})
	}
}

func TestAnAuditComesAtTheStartOnRequestWithANewReferenceAndSlowly(t *testing.T) {
	onRepo(t, func(g *gitWorld) {
		for i, cause := range []func(){
			func() {},
			func() { g.signal(contract.SignalAudit, nil) },
			func() { g.fetched.Reference = "new"; g.push("c1") },
			func() { g.after(auditInterval + testPoll) },
		} {
			cause()
			g.after(moment)
			require.Len(t, g.dispatches, i+1)
			require.True(t, g.last().Audit)
		}
	})
}

func TestARepositoryRemembersAcrossContinueAsNew(t *testing.T) {
	onRepo(t, func(g *gitWorld) {
		g.result.Witnesses = []string{"c1"}
		g.push("c2")
		g.fetched.Head = "c3"
		g.continueAsNew(contract.SignalSync, nil)
		g.after(moment)
		require.Equal(t, 2, g.runs)
		require.Equal(t, wire.Dispatch{Repo: "fleet", Base: "c2", Witnesses: []string{"c1"}, Head: "c3", At: g.last().At}, g.last())
		require.EqualValues(t, 2, ask[contract.RepoStatus](g.stage).Served)
	})
}

func TestANewCommitDoesNotWaitForABacklog(t *testing.T) {
	onRepo(t, func(g *gitWorld) {
		g.result.Backlog = 5000
		g.push("c2")
		g.result.Backlog = 0
		g.push("c2")
		require.Equal(t, []string{"c2"}, g.catchUps, "a look that finds nothing new does not disturb it")

		g.push("c3")
		require.Equal(t, wire.Dispatch{Repo: "fleet", Base: "c2", Head: "c3", At: g.last().At}, g.last())
		g.continueAsNew(contract.SignalSync, nil)
		g.after(moment)
		require.Equal(t, []string{"c2", "c3", "c3"}, g.catchUps)
		require.Equal(t, 5000, ask[contract.RepoStatus](g.stage).Backlog)

		g.after(time.Hour + 2*testPoll)
		require.Zero(t, ask[contract.RepoStatus](g.stage).Backlog)
		require.True(t, g.last().Audit)
	})
}
