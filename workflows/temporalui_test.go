package workflows

import (
	"encoding/json"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gomarkdown/markdown"
	"github.com/stretchr/testify/require"
	sdkpb "go.temporal.io/api/sdk/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// rendered is what a reader copies from Markdown in the Temporal UI, which uses this library with these defaults.
func rendered(text string) string {
	return strings.TrimSpace(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(string(markdown.ToHTML([]byte(text), nil, nil)), "")))
}

func (s *stage) metadata() *sdkpb.WorkflowMetadata {
	s.t.Helper()
	answer, err := s.env.QueryWorkflow("__temporal_workflow_metadata")
	require.NoError(s.t, err)
	var metadata *sdkpb.WorkflowMetadata
	require.NoError(s.t, answer.Get(&metadata))
	return metadata
}

// examples returns each payload that the Temporal UI shows, by its signal: in a description, which is plain text, or in the details.
func (s *stage) examples() map[string]string {
	shown, metadata := map[string]string{}, s.metadata()
	for _, signal := range metadata.GetDefinition().GetSignalDefinitions() {
		if i := strings.Index(signal.GetDescription(), "{"); i >= 0 {
			shown[signal.GetName()] = signal.GetDescription()[i:]
		}
	}
	for _, match := range regexp.MustCompile(`Send (\S+) with (\{.*\})`).FindAllStringSubmatch(rendered(metadata.GetCurrentDetails()), -1) {
		shown[match[1]] = match[2]
	}
	return shown
}

// paste sends a command with its example, and requires that it is taken.
func (s *stage) paste(name string) {
	s.t.Helper()
	example := s.examples()[name]
	require.True(s.t, json.Valid([]byte(example)), "%s: %s", name, example)
	require.NoError(s.t, s.update(name, json.RawMessage(example)), example)
}

func TestEveryExampleOfAUnitWorksWhenPasted(t *testing.T) {
	t.Parallel()
	ready := func(w *world) { w.bringTo(contract.Ready) }
	applies := map[string]func(*world){
		contract.CommandDeprovision: ready, contract.CommandReinstall: ready, contract.CommandUpgrade: ready,
		contract.CommandReprovision: func(w *world) { w.bringTo(contract.Deprovisioned) },
		contract.CommandAccept:      func(w *world) { ready(w); w.push(harmful) },
		contract.CommandForce: func(w *world) {
			w.bringTo(contract.Deleting)
			require.Contains(t, w.examples()[contract.CommandForce], `"finalizers":["example.com/hold"]`)
			w.failing["Force"] = 1000
		},
		contract.CommandRemoveNode: func(w *world) {
			ready(w)
			w.nodes = []wire.Node{{Name: "worker_1.oslo", UID: "1", Worker: true}}
			w.push("v2")
		},
	}
	for name, prepare := range applies {
		onSite(t, func(w *world) {
			prepare(w)
			for shown := range w.examples() {
				require.Contains(t, applies, shown, "an example that this test does not send")
			}
			w.paste(name)
		})
	}
	onHeldSite(t, func(w *world) { w.paste(contract.CommandMove) })
	onUnit(t, contract.Resources("fleet", "my_folder"), func(w *world) {
		w.push("v1")
		w.paste(contract.CommandDeprovision)
	})
}

func TestThePayloadThatARefusalSuggestsWorksWhenPasted(t *testing.T) {
	t.Parallel()
	for _, wrong := range []string{`{}`, `"oslo"`} {
		onSite(t, func(w *world) {
			w.bringTo(contract.Ready)
			w.signal(contract.CommandDeprovision, json.RawMessage(wrong))
			w.after(moment)
			suggested := regexp.MustCompile(`Refused .*(\{.*\})`).FindStringSubmatch(rendered(w.metadata().GetCurrentDetails()))
			require.NotNil(t, suggested)
			require.NoError(t, w.update(contract.CommandDeprovision, json.RawMessage(suggested[1])))
		})
	}
}

func TestTextComesOutOfTheTemporalUIAsItWentIn(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"kari@example.com paid $5 or $6":               "kari@example.com paid $5 or $6",
		"add --wipe, or run `ztpflow x --confirm a_b`": "add --wipe, or run ztpflow x --confirm a_b",
		"`a``<b>x</b>` {\"a\":\"<i>\"} `[x](y)":        "a`<b>x</b>` {\"a\":\"<i>\"} `[x](y)",
	} {
		require.Equal(t, want, rendered(flow.Markdown(text)))
	}
}

func TestEveryExampleOfAnUpgradeWorksWhenPasted(t *testing.T) {
	t.Parallel()
	w := newUpgradeWorld(t, upgradeSingleNode, "hold", "storage")
	w.upgrade(`{"to":"4.18.6"}`, func() {
		w.after(2 * time.Hour)
		require.Len(t, w.examples(), 3)
		w.paste(contract.CommandSkipOperator)
		require.False(t, ask[contract.UpgradeStatus](w.stage).Skipped[0].WaitingSince.IsZero())
	})
	for _, name := range []string{contract.CommandRollback, contract.CommandFinalize} {
		w := newImageWorld(t, "degraded-after-upgrade", "dns")
		w.upgrade(seeded("", ""), func() {
			w.reaches(contract.UpgradeOperators, "dns")
			w.paste(name)
		})
	}
}

func TestARolloutsExampleWorksAndItsDetailsShowARefusedSignal(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3, contract.RolloutRequest{MaxConcurrency: 1})
	f.roll(func() {
		f.after(moment)
		require.Equal(t, "1 site is under way", f.status().Message)
		f.signal(contract.CommandApprove, nil)
		f.after(moment)
		require.Regexp(t, `Refused approve at .*waits for no approval`, rendered(f.metadata().GetCurrentDetails()))
		require.Len(t, f.examples(), 1)
		f.limit = 3
		f.paste(contract.CommandSetConcurrency)
	})
}
