package workflows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// chaos throws random events at a site, and keeps its own account of what they allow.
type chaos struct {
	*world
	random *rand.Rand
	// confirmed is true from an accepted confirmation until an accepted reprovision.
	confirmed bool
	// named is true while a confirmation that names the site is being delivered.
	named bool
	// removed is what the last readable commit said, and wanted its last good digest.
	removed, stale bool
	wanted         string
	teardowns      int
	harms          int
	// accepted are the digests that were the newest when a right acceptance was sent.
	accepted map[string]bool
}

var everyActivity = []string{"Enrol", "Apply", "Observe", "AwaitInstall", "AwaitPolicies", "Enforce", "MarkConfigured", "Forget", "Entomb", "Detach", "Delete", "Revive"}

// audit checks each activity at the moment that the workflow asks for it, so that the hub's own
// fence cannot hide a fault of the workflow.
func (c *chaos) audit(name string, input []byte) {
	switch name {
	case "Entomb", "Detach", "Delete":
		assert.True(c.t, c.confirmed || c.named, "%s without a confirmation", name)
		c.teardowns++
	case "Apply", "MarkConfigured":
		assert.False(c.t, c.confirmed, "%s after the deprovision began", name)
		if request := decoded[wire.ApplyRequest](input); request.Accepted != nil {
			assert.True(c.t, c.accepted[request.Revision.Digest], "%s was let through, and nobody accepted it", request.Revision.Digest)
			c.harms++
		}
	case "Revive":
		assert.False(c.t, c.confirmed, "reprovisioned without a confirmation")
	case "Enforce":
		assert.False(c.t, c.confirmed && decoded[wire.Enforcement](input).Policy.Name != "", "enforcement after the deprovision began")
	case "Forget":
		assert.True(c.t, c.removed, "taken for gone while Git defines it, or cannot be read")
	}
}

func (c *chaos) deliver(name string, payload any) {
	c.t.Logf("%s run %d: %s %+v", c.env.Now().Format(time.StampMilli), c.runs, name, payload)
	if c.random.IntN(6) == 0 {
		c.continueAsNew(name, payload)
	} else {
		c.signal(name, payload)
	}
	c.after(time.Millisecond)
}

func (c *chaos) confirm(name string, payload any) {
	c.named = true
	c.deliver(name, payload)
	c.named, c.confirmed = false, c.confirmed || c.status().Deprovision != nil && c.status().Phase != contract.Pending
}

func (c *chaos) act() {
	pick := func(list []string) string { return list[c.random.IntN(len(list))] }
	switch c.random.IntN(18) {
	case 0, 1:
		c.removed, c.stale, c.wanted = false, false, fmt.Sprint("v", c.random.IntN(4))
		c.deliver(contract.SignalRevision, c.revision(c.wanted))
	case 2:
		c.removed, c.stale = false, true
		c.deliver(contract.SignalRevision, c.revision(badDigest))
	case 3:
		c.stale = true
		c.deliver(contract.SignalRevision, c.unreadable())
	case 4:
		c.removed = true
		c.deliver(contract.SignalRevision, c.removal())
	case 5:
		late := c.removal()
		late.At = time.Time{}
		late.Trailer = &contract.Trailer{Commit: late.Commit}
		c.deliver(contract.SignalRevision, late)
	case 6:
		c.deliver(pick([]string{contract.CommandPause, contract.CommandResume, contract.CommandResume, contract.CommandRetry}), nil)
	case 7:
		c.deliver(contract.CommandDeprovision, []any{nil, "oslo", contract.Command{Confirm: "bergen"}, contract.Command{Reason: "oslo"}}[c.random.IntN(4)])
	case 8:
		if removal := c.removal(); c.random.IntN(3) == 0 {
			c.removed, removal.Trailer = true, &contract.Trailer{Commit: removal.Commit}
			c.confirm(contract.SignalRevision, removal)
		} else {
			c.confirm(contract.CommandDeprovision, c.confirmation())
		}
	case 9:
		c.confirmed = c.confirmed && c.status().Phase != contract.Deprovisioned
		c.deliver(contract.CommandReprovision, c.confirmation())
	case 10:
		c.failing[pick(everyActivity)] = 1 + c.random.IntN(3)
		c.slow[pick(everyActivity)] = time.Duration(c.random.IntN(40)) * time.Second
	case 11:
		if c.install.Stage != wire.StageAbsent && !c.install.Installed() {
			c.install.Stage = []wire.Stage{wire.StageInstalling, wire.StageFailed, wire.StageAvailable}[c.random.IntN(3)]
		}
		c.deliver(contract.SignalWake, nil)
	case 12:
		c.missing, c.policies = pick([]string{"", "", "a Secret"}), []string{"a", "b"}[c.random.IntN(3):]
		c.deliver(contract.SignalWake, nil)
	case 13:
		c.stuck = []contract.Phase{"", contract.Detaching, contract.Deleting}[c.random.IntN(3)]
	case 14, 15:
		c.removed, c.stale, c.wanted = false, false, fmt.Sprint(harmful, c.commits)
		c.deliver(contract.SignalRevision, c.revision(c.wanted))
	case 16:
		c.accept()
	case 17:
		slips := []any{nil, c.confirmation(), contract.Command{Confirm: "bergen", Replaces: []string{"bergen"}}}
		c.deliver(contract.CommandAccept, slips[c.random.IntN(len(slips))])
		c.deliver(contract.CommandReprovision, []any{nil, contract.Command{Confirm: "bergen"}}[c.random.IntN(2)])
	}
}

func (c *chaos) accept() {
	c.accepted[c.wanted] = true
	c.deliver(contract.CommandAccept, c.acceptance())
}

// settle takes every obstacle away, and checks that the site ends where the events should leave it.
func (c *chaos) settle() {
	c.failing, c.slow, c.missing, c.policies, c.stuck = nil, nil, "", nil, ""
	c.deliver(contract.CommandResume, nil)
	for range 3 {
		if c.after(5 * time.Minute); c.ended {
			return
		}
		if c.accept(); c.ended {
			return
		}
		if c.install.Stage != wire.StageAbsent {
			c.install.Stage = wire.StageAvailable
		}
		c.wake()
	}
	switch {
	case c.ended:
	case c.confirmed:
		c.is(contract.Deprovisioned)
		require.Empty(c.t, c.applied)
	case c.removed:
		c.is(contract.PendingDeprovision)
	case c.stale:
		require.True(c.t, c.status().Stale)
	default:
		c.is(contract.Ready)
		require.Equal(c.t, c.wanted, c.applied)
	}
	require.Empty(c.t, c.enforced)
}

func TestRandomEventsNeverHarmUnaskedNorApplyAfterADeprovision(t *testing.T) {
	pauses := []time.Duration{time.Millisecond, 50 * time.Millisecond, 150 * time.Millisecond, 2 * time.Second, time.Minute, 3 * time.Hour}
	var reached []contract.Phase
	const seeds = 300
	ran, harms := 0, 0
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			ran++
			c := &chaos{world: newWorld(t, contract.Site("oslo")), random: rand.New(rand.NewPCG(seed, 0)), wanted: "v0", accepted: map[string]bool{}}
			c.scheduled = c.audit
			c.run(contract.WorkflowSite, func() {
				c.deliver(contract.SignalRevision, c.revision(c.wanted))
				for i := 0; i < 50 && !c.ended; i++ {
					c.act()
					if c.after(pauses[c.random.IntN(len(pauses))]); !c.ended {
						status := c.status()
						require.Equal(t, c.removed, status.Removed, "unreadable is not absent")
						reached = append(reached, status.Phase)
					}
				}
				if !c.ended {
					c.settle()
				}
				require.True(t, !c.ended || c.removed && c.applied == "", "the workflow ended with the site in Git or on the hub")
			})
			harms += c.harms
		})
	}
	if ran == seeds {
		require.Positive(t, harms, "some harmful changes are accepted")
		require.Subset(t, slices.Compact(slices.Sorted(slices.Values(reached))), append(livePhases, teardownPhases...), "the events reach every phase")
	}
}
