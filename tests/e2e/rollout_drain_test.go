package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestARolloutDrainsAHub(t *testing.T) {
	t.Parallel()
	sites := []h.Site{{Name: "one"}, {Name: "two"}}
	e := h.Start(t, h.Options{
		Hubs: []string{"north", "south"}, Secure: true, Env: []string{"ZTPFLOW_APPROVAL_KEY=" + strings.Repeat(h.Password, 4)},
		Flags: []string{"--require-approval"},
	})
	e.ReadyOn(t, "north", sites...)
	file := ownRollout(t, "drain", "selectors: [ztpflow.io/hub=north], canaries: [two], move: {to: south}, maxConcurrency: 2")
	require.Contains(t, e.Run(t, "rollout", "start", "-f", file, "--dry-run").Exits(t, 1).Stdout, "under the paths of hub south")

	for _, site := range sites {
		e.Repo.MoveSite(t, site.Name, "north", "south")
	}
	e.Repo.Push(t, "Give the sites to the hub south")
	e.Repo.Sync(t)
	for _, site := range sites {
		e.Await(t, site.ID(), contract.PendingMove)
	}
	// An order that is typed into Temporal has no approval behind it.
	typed := contract.Operation{ID: "typed-1", Rollout: "drain", Deadline: time.Now().Add(time.Hour)}
	typed.Move = &contract.MoveOrder{To: "south"}
	require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), sites[0].ID().String(), "", contract.SignalOperation, typed))
	e.Await(t, sites[0].ID(), contract.PendingMove, h.Says("no rollout that has one has ordered this move"))

	e.Run(t, "rollout", "start", "-f", file, "--dry-run").OK(t)
	require.Contains(t, e.Run(t, "rollout", "start", "-f", file).Exits(t, 2).Stderr, "--confirm drain")
	confirmed := []string{"rollout", "start", "-f", file, "--confirm", "drain"}
	require.Contains(t, e.RunAs(t, h.Token(contract.RoleOperate), confirmed...).Exits(t, 1).Stderr, "needs the role deprovision")
	e.Run(t, confirmed...).OK(t)
	require.Equal(t, 2, e.AwaitRollout(t, "drain", contract.RolloutCompleted).Succeeded)
	for _, site := range sites {
		e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.Hub == "south" })
		e.RequireUnharmed(t, site)
	}
}
