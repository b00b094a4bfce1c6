package workflows

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/precache"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// upgradeTick is the length of a simulated step, in skipped time.
	upgradeTick = 30 * time.Second
	// upgradeRun is enough for an update that nothing holds up.
	upgradeRun = 90 * time.Minute
	// upgradeEvents is the most that one activity adds to history, with its workflow tasks, a timer and an upsert.
	upgradeEvents = 12
)

// upgradeWorld is an upgrade of a simulated spoke, through the real client. Only the waiting is
// played: the spoke moves on the workflow's clock, while the upgrade watches it.
type upgradeWorld struct {
	*stage
	fleet  *spokes.Fleet
	client *spoke.Client
	input  contract.UpgradeInput
	faults map[string]string
	// touches counts what may wake a spoke that is at rest.
	touches int
	// tamper, if set, may replace a reading.
	tamper func(wire.Query, *wire.Reading)
	// lost names an activity that does its work once and then fails.
	lost string
	// checkpoint is the one on the hub.
	checkpoint wire.UpgradeCheckpoint
	hubDown    bool
	// hub is the hub of an image-based upgrade.
	hub *pivotHub

	endings                   []contract.UpgradeEnded
	events, longestRun        int
	largestInput, outagesSeen int
}

var (
	upgradeSingleNode  = spokes.Spec{Version: "4.18.5", ControlPlane: 1}
	upgradeWithWorkers = spokes.Spec{Version: "4.18.5", ControlPlane: 3, Workers: 2}
)

func newUpgradeWorld(t *testing.T, spec spokes.Spec, faultsAndValues ...string) *upgradeWorld {
	fleet, err := spokes.Start(spokes.Options{Step: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Close()) })
	require.NoError(t, fleet.Add("oslo", spec))
	w := &upgradeWorld{stage: &stage{t: t, id: "upgrade/oslo"}, fleet: fleet, faults: map[string]string{}}
	kubeconfig, _ := fleet.Kubeconfig("oslo")
	w.client, err = spoke.Connect(kubeconfig)
	require.NoError(t, err)
	t.Cleanup(w.client.Close)
	for i := 0; i < len(faultsAndValues); i += 2 {
		w.fault(faultsAndValues[i], faultsAndValues[i+1])
	}
	w.play, w.prepare = w.playActivity, w.prepareRun
	w.scheduled = func(_ string, input []byte) {
		w.events += upgradeEvents
		w.longestRun, w.largestInput = max(w.longestRun, w.events), max(w.largestInput, len(input))
		w.env.SetCurrentHistoryLength(w.events)
	}
	return w
}

func (w *upgradeWorld) prepareRun() any {
	w.events = 0
	w.env.RegisterActivity(&activities.Upgrades{})
	w.env.OnSignalExternalWorkflow(mock.Anything, "site/oslo", "", contract.SignalUpgradeEnded, mock.Anything).
		Return(func(_, _, _, _ string, ended any) error {
			w.endings = append(w.endings, ended.(contract.UpgradeEnded))
			return nil
		})
	return w.input
}

// upgrade runs a request, given as a person would type it.
func (w *upgradeWorld) upgrade(request string, script func()) {
	w.input = contract.UpgradeInput{ID: "one", Site: "oslo", Request: decoded[contract.UpgradeRequest]([]byte(request))}
	w.ended, w.endings = false, nil
	w.run(contract.WorkflowUpgrade, script)
}

// fault sets a fault, or clears it if value is empty.
func (w *upgradeWorld) fault(name, value string) {
	if w.faults[spokes.FaultPrefix+name] = value; value == "" {
		delete(w.faults, spokes.FaultPrefix+name)
	}
	require.NoError(w.t, w.fleet.SetFaults("oslo", w.faults))
	w.touch()
}

func (w *upgradeWorld) offline(offline bool) {
	w.fleet.SetOffline("oslo", offline)
	w.touch()
}

func (w *upgradeWorld) touch() {
	if w.touches++; w.env != nil && !w.ended {
		w.signal("nothing-listens", nil) // The environment looks at a condition only after an event.
	}
}

func (w *upgradeWorld) settle() {
	for w.fleet.Advance("oslo") {
	}
}

func (w *upgradeWorld) playActivity(ctx workflow.Context, name string, input []byte) (any, error) {
	switch name {
	case "UpgradeWatch":
		return w.watch(ctx, decoded[wire.Query](input))
	case "CheckpointUpgrade":
		if w.hubDown {
			return nil, temporal.NewApplicationError("the hub does not answer", "")
		}
		w.checkpoint = decoded[wire.UpgradeCheckpoint](input)
		return nil, nil
	case "UpgradeDiagnose":
		return []contract.UpgradeDiagnosis{w.client.Diagnose(context.Background(), decoded[wire.UpgradeSuspects](input).Operators[0])}, nil
	}
	changes := &activities.Upgrades{Log: zap.NewNop(), Pivot: w.hub, Dial: func(_ context.Context, site string) (*spoke.Client, error) {
		kubeconfig, _ := w.fleet.Kubeconfig(site)
		return spoke.Connect(kubeconfig)
	}}
	changes.PreCaches = precache.Planner{JobImage: "talm/pre-cache:1"}
	if name == "UpgradeWithdraw" {
		defer w.keepMoving()()
	}
	results := reflect.ValueOf(changes).MethodByName(name).Call([]reflect.Value{
		reflect.ValueOf(context.Background()), reflect.ValueOf(decoded[wire.UpgradeChange](input)),
	})
	w.touches++
	if err, failed := results[len(results)-1].Interface().(error); failed {
		return nil, temporal.NewApplicationError(err.Error(), "")
	}
	if name == w.lost {
		w.lost = ""
		return nil, temporal.NewApplicationError("the worker died", "")
	}
	return results[0].Interface(), nil
}

// keepMoving steps the spoke for an activity that waits for it by the real clock.
func (w *upgradeWorld) keepMoving() (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case done <- struct{}{}:
				return
			case <-time.After(time.Millisecond):
				w.fleet.Advance("oslo")
			}
		}
	}()
	return func() { <-done }
}

func (w *upgradeWorld) watch(ctx workflow.Context, q wire.Query) (any, error) {
	for moving := true; ; {
		touches := w.touches
		if q.Known.Stage != "" {
			if err := workflow.Sleep(ctx, upgradeTick); err != nil {
				return nil, err
			}
			touches, moving = w.touches, w.fleet.Advance("oslo")
		}
		reading, err := w.read(q)
		if err != nil {
			reading = upgrade.Unreadable(err)
		}
		if w.tamper != nil {
			w.tamper(q, &reading)
		}
		if reading.Fingerprint.Stage != q.Known.Stage {
			if reading.Unreachable != "" {
				w.outagesSeen++
			}
			return reading, nil
		}
		if err := workflow.Await(ctx, func() bool { return moving || touches != w.touches }); err != nil {
			return nil, err
		}
	}
}

// is requires a phase, and words in the message.
func (w *upgradeWorld) is(phase contract.UpgradePhase, says ...string) contract.UpgradeStatus {
	w.t.Helper()
	s := ask[contract.UpgradeStatus](w.stage)
	require.Equal(w.t, phase, s.Phase, s.Message)
	for _, words := range says {
		require.Contains(w.t, s.Message, words)
	}
	if phase.Ended() {
		want := contract.UpgradeEnded{ID: "one", Version: s.Version, Outcome: string(phase)}
		if s.Request.ImageBased() {
			want.Message, want.FinalizeAt = s.Message, s.FinalizeAt
		}
		if _, rest, begun := strings.Cut(s.Message, "the update to "); begun && strings.Contains(rest, "unwatched") {
			want.Unfinished, _, _ = strings.Cut(rest, " ")
		}
		require.Equal(w.t, []contract.UpgradeEnded{want}, w.endings, "the site is told, once")
	} else {
		require.Empty(w.t, w.endings)
	}
	text, err := json.Marshal(s)
	require.NoError(w.t, err)
	require.Less(w.t, max(len(text), w.largestInput), 256<<10)
	return s
}

// cluster reads the spoke itself.
func (w *upgradeWorld) cluster(target string) wire.Reading {
	w.t.Helper()
	reading, err := w.client.Read(context.Background(), wire.Query{Target: target})
	require.NoError(w.t, err)
	return reading
}
