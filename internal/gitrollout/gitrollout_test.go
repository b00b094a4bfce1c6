package gitrollout

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// commit loads a repository from a line such as "a paused": the policy of its one rollout, and what else holds.
func commit(t *testing.T, line string) *catalog.Catalog {
	policy, rest, _ := strings.Cut(line, " ")
	kustomization := "resources: [r.yaml]"
	spec := map[string]string{"paused": "paused: true", "typo": "pasued: true", "reason": "reason: why", "budget": "failureBudget: 3"}[rest]
	text := fmt.Sprintf("{apiVersion: ztpflow.io/v1, kind: Rollout, metadata: {name: r}, spec: {sites: [s], policies: [%s], "+
		"maxConcurrency: 1, %s}}", policy, spec)
	switch {
	case policy == "none":
		kustomization = "resources: []"
	case rest == "hidden":
		kustomization = "resources: [r.yaml"
	case rest == "syntax":
		text += "}"
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "r.yaml"), []byte(text), 0o600))
	loaded, err := catalog.Checkout{Dir: dir}.Load("fleet")
	require.NoError(t, err)
	return loaded
}

// Each history begins with the first sync. "lost" loses Temporal's data, and so the last commit.
func TestWhichCommitsStartARollout(t *testing.T) {
	t.Parallel()
	for history, want := range map[string]int{
		"none, a":                                1,
		"none, a, a reason, a budget, a paused":  1,
		"none, a, a paused, a":                   1,
		"none, a, none, a":                       1,
		"none, a, lost, a, a budget":             1,
		"none, a, b":                             2,
		"none, a, b, a":                          2,
		"none, a, a typo, a":                     1,
		"none, a, a hidden, a":                   1,
		"none, a typo, a":                        1,
		"none, a syntax, a":                      1,
		"none, lost, a":                          0,
		"a":                                      0,
		"a, a budget, a reason":                  0,
		"a, none, a":                             0,
		"a, a hidden, a":                         0,
		"a, a syntax, a":                         0,
		"a hidden, a":                            0,
		"a typo, a":                              0,
		"a paused":                               0,
		"a paused, a":                            1,
		"a, b, a":                                1,
		"a paused, a, a paused, a, lost, a":      1,
		"none, a, b, lost, a, a paused, a, b, a": 2,
	} {
		var (
			base   catalog.Fleet
			record wire.FileRecord
			starts int
		)
		for line := range strings.SplitSeq(history, ", ") {
			if line == "lost" {
				base = nil
				continue
			}
			head := catalog.Fleet{commit(t, line)}
			if news, changed := Changed(base, head)["r"]; changed {
				if Take(&record, news); record.Stage == wire.FileWaiting && news.Origin.Content != "" {
					record.Stage, starts = wire.FileStarted, starts+1
				}
			}
			base = head
		}
		require.Equal(t, want, starts, history)
	}
}

func TestOnlyAFileThatIsCertainlyGoneIsRemoved(t *testing.T) {
	t.Parallel()
	base := commit(t, "a")
	records := map[string]wire.FileRecord{"r": {Repo: "fleet", Origin: OriginOf(base.Rollout("r")), Settled: true}}
	for line, removed := range map[string]bool{"none": true, "a hidden": false, "a syntax": false, "a typo": false, "a": false} {
		head := commit(t, line)
		require.Equal(t, removed, Changed(catalog.Fleet{base}, catalog.Fleet{head})["r"].Removed, line)
		news, again := Audit("fleet", catalog.Fleet{head}, records)
		require.Equal(t, removed, news["r"].Removed, line)
		require.Equal(t, len(head.Unreadable()) > 0, again, line)
		require.Equal(t, removed || line == "a typo", len(news) > 0, line)
	}
}

func TestSteeringDoesNotHideAMergeThatWasNotActedOn(t *testing.T) {
	t.Parallel()
	merged := wire.FileNews{At: time.Unix(1, 0), Origin: wire.Origin{Content: "a"}, Merged: true}
	steered := wire.FileNews{At: time.Unix(2, 0), Origin: wire.Origin{Content: "a", Steering: wire.Steering{Paused: true}}}
	for _, got := range []wire.FileNews{merged.Then(steered), steered.Then(merged)} {
		require.True(t, got.Merged && got.Origin.Paused)
	}
	steered.Origin.Content = "b"
	require.False(t, merged.Then(steered).Merged)
}

func TestAContentKeepsItsDigest(t *testing.T) {
	t.Parallel()
	request := contract.RolloutRequest{Name: "r", Sites: []string{"b", "a"}, Upgrade: &contract.UpgradeRequest{To: "4.20.1"}, Paused: true}
	require.Equal(t, "3662875654179a67", wire.OriginOf(request).Content, "another digest would make every finished rollout look new")
}

func TestACommitBeginsOnFewSites(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		sites, canaries, concurrency int
		held                         bool
	}{{500, 0, 10, false}, {500, 0, 11, true}, {10, 0, 500, false}, {500, 2, 500, false}, {500, 11, 500, true}, {500, 11, 5, false}} {
		request := contract.RolloutRequest{Canaries: make([]string, c.canaries), MaxConcurrency: c.concurrency}
		require.Equal(t, c.held, TooWide(request, c.sites, 10) != "", "%+v", c)
	}
}

func TestWhatARolloutWaitsFor(t *testing.T) {
	t.Parallel()
	site, set := contract.Site("s"), contract.PolicySet("n", "p")
	in := func(id contract.UnitID, phase contract.Phase) contract.Summary {
		return contract.Summary{UnitID: id, Phase: phase}
	}
	stalled := in(site, contract.Installing)
	stalled.Stalled = true
	for name, c := range map[string]struct {
		status contract.Status
		need   Need
		waits  bool
	}{
		"a set that is being applied": {contract.Status{Summary: in(set, contract.Ready), Busy: true}, Unrelated, true},
		"another's blocked set":       {contract.Status{Summary: in(set, contract.Blocked)}, Unrelated, false},
		"its own blocked set":         {contract.Status{Summary: in(set, contract.Blocked)}, Named, true},
		"its own broken set":          {contract.Status{Summary: in(set, contract.Ready), Problems: []contract.Problem{{Cause: "x"}}}, Named, true},
		"labels that are held":        {contract.Status{Summary: in(site, contract.Ready), Unaccepted: []string{"x"}}, Selected, true},
		"a new site":                  {contract.Status{Summary: in(site, contract.Installing)}, Selected, true},
		"a stalled site of a group":   {contract.Status{Summary: stalled}, Selected, false},
		"a stalled site by name":      {contract.Status{Summary: stalled}, Named, true},
		"a ready site":                {contract.Status{Summary: in(site, contract.Ready)}, Named, false},
	} {
		require.Equal(t, c.waits, Awaited(c.status, c.need) != "", name)
	}
}

func TestOnlyOneOfTALMAndZtpflowActs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		twin Twin
		runs bool
		want string
	}{
		{Twin{Enabled: true, Same: true}, true, "TALM"},
		{Twin{Tracked: true}, true, "TALM"},
		{Twin{Enabled: true, Same: true, Ended: true}, false, "TALM"},
		{Twin{Enabled: true}, true, "later"},
		{Twin{Enabled: true, Ended: true}, true, "ztpflow"},
		{Twin{Same: true}, true, "ztpflow"},
		{Twin{Enabled: true, Same: true, Tracked: true}, false, "ztpflow"},
	} {
		why, final := c.twin.Yield(c.runs)
		got := map[[2]bool]string{{true, true}: "TALM", {true, false}: "later", {false, false}: "ztpflow"}[[2]bool{why != "", final}]
		require.Equal(t, c.want, got, "%+v", c)
	}
}

func TestAFileIsOneRolloutUnderWhicheverHubsPaths(t *testing.T) {
	t.Parallel()
	none, a, b := commit(t, "none"), commit(t, "a"), commit(t, "b")
	require.True(t, Changed(catalog.Fleet{none, none}, catalog.Fleet{none, a})["r"].Merged)
	require.Empty(t, Changed(catalog.Fleet{a, none}, catalog.Fleet{none, a}), "it has only gone to another hub's path")
	require.Empty(t, Changed(catalog.Fleet{a, a}, catalog.Fleet{a, none}))
	require.True(t, Changed(catalog.Fleet{none, a}, catalog.Fleet{none, none})["r"].Removed)
	require.False(t, catalog.Fleet{a, b}.Rollout("r").Valid())
	require.True(t, a.Rollout("r").Valid())
}

func TestAHubThatFindsAFileDoesNotHideThatItWasMerged(t *testing.T) {
	t.Parallel()
	found := wire.FileNews{Commit: "1", Origin: wire.Origin{Content: "a"}}
	for commit, want := range map[string]wire.FileStage{"1": wire.FileWaiting, "2": wire.FileDormant} {
		var record wire.FileRecord
		Take(&record, found)
		Take(&record, wire.FileNews{Commit: commit, Origin: found.Origin, Merged: true})
		require.Equal(t, want, record.Stage)
	}
}

func TestWhatAnyHubShowsAsStartedIsNotStartedAgain(t *testing.T) {
	t.Parallel()
	started := wire.FileRecord{Serial: 2, Content: "a", Stage: wire.FileStarted}
	require.Equal(t, started, Merge([]wire.FileRecord{{}, started, {Serial: 1, Content: "a", Stage: wire.FileWaiting}}))
	require.Equal(t, wire.FileStarted, Merge([]wire.FileRecord{started, {Serial: 3, Content: "a", Stage: wire.FileWaiting}}).Stage)
	require.Equal(t, []string{"a"}, Merge([]wire.FileRecord{started, {Serial: 3, Content: "b", Stage: wire.FileWaiting}}).Past)
}
