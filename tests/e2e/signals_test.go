package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

// shownCommands returns the command lines of a page's sh blocks, in order.
func shownCommands(t *testing.T, page string) (lines []string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(need.Root(t), page))
	require.NoError(t, err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(string(text), -1) {
		lines = append(lines, strings.Split(strings.ReplaceAll(block[1], "\\\n", ""), "\n")...)
	}
	require.NotEmpty(t, lines, page)
	return lines
}

// signalsPage runs the commands of docs/signals.md, one after the other.
type signalsPage struct {
	h.Env
	left []string
}

// run runs the next command, which must hold the text.
func (p *signalsPage) run(t *testing.T, text string) string {
	t.Helper()
	require.NotEmpty(t, p.left, "the page has no more commands")
	line := p.left[0]
	require.Contains(t, line, text)
	if p.left = p.left[1:]; strings.HasPrefix(line, "tctl ") {
		line = strings.NewReplacer("tctl ", "temporal ", " -n ", " --name ", " -i ", " --input ").Replace(line)
	}
	return h.Run(t, []string{"TEMPORAL_ADDRESS=" + p.TemporalAddress, "TEMPORAL_NAMESPACE=" + p.TemporalNamespace}, "sh", "-c", line).OK(t).Stdout
}

// command runs the next command, and waits until the site has it on record.
func (p *signalsPage) command(t *testing.T, name string) {
	t.Helper()
	taken := func() int {
		history := h.Decode[contract.History](t, p.Get(t, "/api/v1/sites/oslo-12/history").Is(t, http.StatusOK).Body)
		return len(slices.DeleteFunc(history.Events, func(e contract.Event) bool { return e.Command != name }))
	}
	before := taken()
	p.run(t, " "+name)
	h.Await(t, "oslo-12 to take "+name, func() error { return h.Want(taken() > before, p.Status(t, contract.Site("oslo-12")).Refusal) })
}

func TestEveryCommandOnTheSignalsPageDoesWhatItSays(t *testing.T) {
	need.Program(t, "temporal")
	t.Parallel()
	p := &signalsPage{h.Start(t, h.Options{}), shownCommands(t, "docs/signals.md")}
	for _, name := range contract.KindSite.Commands() {
		require.Contains(t, strings.Join(p.left, "\n"), "site/oslo-12 --name "+name)
	}
	p.left = slices.DeleteFunc(p.left, ofAMove.MatchString)
	patched := map[string]string{"group": "patch"}
	oslo := h.Site{Name: "oslo-12", Nodes: 3, Workers: 1, Labels: patched}
	p.Repo.Add(t, oslo)
	faultySite(t, p.Env, h.Site{Name: "bergen-3", Labels: patched}, "hold", "storage,monitoring")
	p.Await(t, oslo.ID(), contract.Ready)
	h.Await(t, "the list to have both sites", func() error {
		list := p.Get(t, "/api/v1/sites?phase=Ready").Body
		return h.Want(len(h.Decode[[]contract.Summary](t, list)) == 2, list)
	})

	require.Contains(t, p.run(t, "workflow list"), "site/bergen-3")
	require.Contains(t, p.run(t, "workflow query"), `"phase":"Ready"`)
	p.command(t, contract.CommandRetry)
	p.site(t, oslo)
	p.repository(t, oslo)
	p.rollout(t)
	p.upgrade(t)
	p.imageBasedUpgrade(t)

	p.command(t, contract.CommandDeprovision)
	require.Equal(t, contract.ModeRelease, p.Await(t, oslo.ID(), contract.Deprovisioned).Deprovision.Mode)
	require.Empty(t, p.left, "the page shows commands that this test does not run")
}

// ofAMove finds the commands that need a second hub.
var ofAMove = regexp.MustCompile(`--name (abort-)?move`)

func TestTheSignalsPageStartsAndAbortsAMove(t *testing.T) {
	need.Program(t, "temporal")
	t.Parallel()
	lines := slices.DeleteFunc(shownCommands(t, "docs/signals.md"), func(line string) bool { return !ofAMove.MatchString(line) })
	p, oslo := &signalsPage{h.Start(t, h.Options{Hubs: []string{"north", "south"}}), lines}, h.Site{Name: "oslo-12"}
	p.ReadyOn(t, "north", oslo)
	p.Hub.Fault(t, oslo.Name, "switch", "no-route")
	p.Repo.MoveSite(t, oslo.Name, "north", "south")
	p.Repo.Land(t)
	p.run(t, " move")
	p.Await(t, oslo.ID(), contract.Moving)
	p.run(t, " abort-move")
	p.Await(t, oslo.ID(), contract.PendingMove, h.Says("called off"))
	require.Empty(t, p.left)
}

func (p *signalsPage) site(t *testing.T, oslo h.Site) {
	settled := func(s contract.Status) bool { return !s.Busy && !s.Paused }
	p.command(t, contract.CommandPause)
	require.True(t, p.Status(t, oslo.ID()).Paused)
	for _, name := range []string{contract.CommandResume, contract.CommandRetry, contract.CommandAdopt} {
		p.command(t, name)
		p.Await(t, oslo.ID(), contract.Ready, settled)
	}

	worker := oslo.Hosts()[3].Name
	oslo.Workers = 0
	p.Repo.Land(t, oslo)
	p.Await(t, oslo.ID(), contract.Ready, func(s contract.Status) bool { return len(s.RemovedNodes) == 1 })
	p.command(t, contract.CommandRemoveNode)
	p.Await(t, oslo.ID(), contract.Ready, settled, func(s contract.Status) bool { return len(s.RemovedNodes) == 0 })
	require.Nil(t, p.Hub.Find(t, "BareMetalHost", oslo.Name, worker))

	first := p.Hub.Get(t, "ClusterDeployment", oslo.Name, oslo.Name).GetUID()
	p.command(t, contract.CommandReinstall)
	p.Await(t, oslo.ID(), contract.Ready, settled)
	require.NotEqual(t, first, p.Hub.Get(t, "ClusterDeployment", oslo.Name, oslo.Name).GetUID())

	p.Hub.Fault(t, oslo.Name, "stuck-finalizer", "BareMetalHost")
	p.command(t, contract.CommandDeprovision)
	p.Await(t, oslo.ID(), contract.Deleting, h.Says("baremetalhost.metal3.io"))
	p.command(t, contract.CommandForce)
	p.Await(t, oslo.ID(), contract.Deprovisioned)
	p.command(t, contract.CommandReprovision)
	p.Await(t, oslo.ID(), contract.Ready, settled)

	oslo.BMCsOf = "renumbered"
	p.Repo.Land(t, oslo)
	p.command(t, contract.CommandAccept)
	p.Hub.Await(t, "BareMetalHost", oslo.Name, oslo.Hosts()[0].Name, pointsAt(oslo))
}

// repository relies on a server that never polls.
func (p *signalsPage) repository(t *testing.T, oslo h.Site) {
	for _, name := range []string{contract.SignalSync, contract.SignalAudit} {
		oslo.Workers, oslo.Labels = 0, map[string]string{"group": "patch", "after": name}
		p.Repo.Add(t, oslo)
		commit := p.Repo.Push(t, "Label a site")
		p.run(t, "--name "+name)
		p.Await(t, oslo.ID(), contract.Ready, h.At(commit))
	}
}

// rollout has a canary, a site that fails because it is paused, and one that fails because it does not exist.
func (p *signalsPage) rollout(t *testing.T) {
	then := func(holds func(contract.RolloutStatus) bool) {
		t.Helper()
		h.Await(t, "the rollout", func() error {
			status := p.Get(t, "/api/v1/rollouts/spring-patch").Body
			return h.Want(holds(h.Decode[contract.RolloutStatus](t, status)), status)
		})
	}
	in := func(phase contract.RolloutPhase, succeeded int) {
		t.Helper()
		then(func(s contract.RolloutStatus) bool { return s.Phase == phase && s.Succeeded == succeeded })
	}
	p.Run(t, "site", "pause", "bergen-3").OK(t)
	p.Repo.Land(t, h.Set{Name: "patch", Group: "patch", Policies: []h.Policy{{Name: "clock", Wave: 1, Value: "ptp"}}})
	p.Run(t, "rollout", "start", "-f", ownRollout(t, "spring-patch",
		"sites: [bergen-3, nowhere], canaries: [oslo-12], approval: true, policies: [patch-clock], maxConcurrency: 1, failureBudget: 100%")).OK(t)
	in(contract.RolloutAwaitingApproval, 1)

	p.run(t, contract.CommandSetConcurrency)
	then(func(s contract.RolloutStatus) bool { return s.Concurrency == 50 })
	p.run(t, contract.CommandPause)
	in(contract.RolloutPaused, 1)
	p.run(t, contract.CommandResume)
	in(contract.RolloutAwaitingApproval, 1)
	p.run(t, contract.CommandApprove)
	in(contract.RolloutFailed, 1)
	p.Run(t, "site", "resume", "bergen-3").OK(t)
	p.run(t, contract.CommandRetryFailed)
	in(contract.RolloutFailed, 2)
	p.run(t, contract.CommandAbort)
	in(contract.RolloutAborted, 2)
}

func (p *signalsPage) upgrade(t *testing.T) {
	then := func(holds func(contract.UpgradeStatus) bool) {
		t.Helper()
		awaitUpgrade(t, p.Env, "bergen-3", contract.UpgradeOperators, holds)
	}
	p.run(t, "--name "+contract.CommandUpgrade)
	then(upgradeSays("storage"))
	p.run(t, contract.CommandPause)
	then(func(s contract.UpgradeStatus) bool { return s.Paused })
	p.run(t, contract.CommandResume)
	then(func(s contract.UpgradeStatus) bool { return !s.Paused })
	p.run(t, contract.CommandSkipOperator)
	then(func(s contract.UpgradeStatus) bool { return len(s.Skipped) == 1 })
	p.run(t, contract.CommandAbort)
	awaitUpgrade(t, p.Env, "bergen-3", contract.UpgradeAborted)
}

func (p *signalsPage) imageBasedUpgrade(t *testing.T) {
	offerSeed(t, p.Env)
	site := faultySite(t, p.Env, h.Site{Name: "tromso-7"}, "degraded-after-upgrade", "dns")
	startSeeded(t, p.Env, site).OK(t)
	awaitUpgrade(t, p.Env, site, contract.UpgradeOperators, upgradeSays("dns"))
	p.run(t, "--name "+contract.CommandRollback)
	awaitUpgrade(t, p.Env, site, contract.UpgradeRolledBack)
	awaitSiteFree(t, p.Env, site, "4.18.20")
	p.run(t, string(contract.UpgradeActionFinalize))
	awaitAgent(t, p.Env, site, "prep started", "prep completed", "pivoted to "+seedVersion, "rolled back to 4.18.20", "finalized")
}
