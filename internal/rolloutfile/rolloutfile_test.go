package rolloutfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
)

// Each head is valid, and ends in spec, at line 7.
const (
	ownHead  = "apiVersion: ztpflow.io/v1\nkind: Rollout\nmetadata: {name: r}\nspec:\n  sites: [a]\n  policies: [p]\n  maxConcurrency: 2\n"
	talmHead = "apiVersion: ran.openshift.io/v1alpha1\nkind: ClusterGroupUpgrade\nmetadata: {name: r}\nspec:\n  clusters: [a]\n  managedPolicies: [p]\n  remediationStrategy: {maxConcurrency: 2}\n"
)

func own(old, with string) string  { return strings.Replace(ownHead, old, with, 1) }
func talm(old, with string) string { return strings.Replace(talmHead, old, with, 1) }

var examples = map[string]contract.RolloutRequest{
	"rollout.yaml": {
		Name: "spring-patch", Selectors: []string{"common=true"}, Canaries: []string{"oslo-12"}, Approval: true,
		Upgrade: &contract.UpgradeRequest{To: "4.18.21"}, Policies: []string{"common-operators"},
		MaxConcurrency: 200, Spread: []contract.RolloutSpread{{Label: "cell-group", Max: 1}}, FailureBudget: "2%",
		Window:           &contract.RolloutWindow{Start: "01:00", End: "05:00", Days: []string{"Tue", "Wed", "Thu"}, TimeZone: "Europe/Oslo"},
		ExpectedDuration: "90m", OnSuccess: contract.ClusterMarks{AddLabels: map[string]string{"patch-round": "4.10"}},
	},
	"clustergroupupgrade.yaml": {
		Name: "new-config", Sites: []string{"oslo-12"}, Selectors: []string{"common=true"}, Canaries: []string{"oslo-12"},
		Policies: []string{"common-operators"}, MaxConcurrency: 50, FailureBudget: "100%", Timeout: "120m",
		OnStart:   contract.ClusterMarks{AddLabels: map[string]string{"config-running": ""}},
		OnSuccess: contract.ClusterMarks{AddLabels: map[string]string{"config-done": ""}, RemoveLabels: []string{"config-running"}},
	},
}

func example(t testing.TB, name string) string {
	data, err := os.ReadFile("../../examples/rollouts/" + name)
	require.NoError(t, err)
	return string(data)
}

func TestTheExamplesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	for name, want := range examples {
		text := example(t, name)
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		require.NoError(t, err)
		for _, saved := range []string{text, "\ufeff" + windows, wide, "---\n" + text + "---\n", strings.ReplaceAll(text, `"true"`, "true")} {
			got, problems := Parse(name, []byte(saved))
			require.Empty(t, problems)
			require.Equal(t, want, got)
		}
	}
}

func TestAClusterGroupUpgradeKeepsItsMeaning(t *testing.T) {
	type request = contract.RolloutRequest
	for text, change := range map[string]func(*request){
		talmHead + "  batchTimeoutAction: Continue\n  enable: true": func(*request) {},
		talmHead + "  backup: false\n  preCaching: false\n  preCachingConfigRef: {}\n  manifestWorkTemplates: []\n" +
			"  actions: {afterCompletion: {deleteObjects: true}}\nstatus: {conditions: [{type: Succeeded}]}": func(*request) {},
		talm("{name: r}", "{name: r, namespace: n, uid: x, generation: 3}"): func(*request) {},
		talmHead + "  batchTimeoutAction: Abort":                            func(r *request) { r.FailureBudget, r.AbortOverBudget = "0", true },
		talmHead + "  enable: false":                                        func(r *request) { r.Paused = true },
		talmHead + "  blockingCRs: [{name: x, namespace: n}, {name: y}]":    func(r *request) { r.After = []string{"x", "y"} },
		talmHead + "  clusterSelector: [du=4.10, ztp-done]":                 func(r *request) { r.Selectors = []string{"du=4.10", "ztp-done="} },
		talmHead + `  clusterLabelSelectors:
    - matchLabels: {v: 4.10, du: true}
    -
    - matchExpressions:
        - {key: a, operator: NotIn, values: [1, x]}
        - {key: b, operator: DoesNotExist}`: func(r *request) { r.Selectors = []string{"du=true,v=4.10", "a notin (1,x),!b"} },
		talmHead + `  actions:
    beforeEnable: {addClusterAnnotations: {a: any text}, removeClusterAnnotations: [b]}
    afterCompletion: {removeClusterLabels: [c], deleteClusterLabels: {e: x, d: }}`: func(r *request) {
			r.OnStart = contract.ClusterMarks{AddAnnotations: map[string]string{"a": "any text"}, RemoveAnnotations: []string{"b"}}
			r.OnSuccess.RemoveLabels = []string{"c", "d", "e"}
		},
	} {
		want := request{Name: "r", Sites: []string{"a"}, Policies: []string{"p"}, MaxConcurrency: 2, FailureBudget: "100%", Timeout: "240m"}
		change(&want)
		got, problems := Parse("f", []byte(text))
		require.Empty(t, problems, text)
		require.Equal(t, want, got, text)
	}
}

func TestWhatMaySurpriseIsReadWithAWarning(t *testing.T) {
	got, problems := Parse("f", []byte(talm("2}", "3500}")+"  clusterLabelSelectors: [{}]"))
	require.Empty(t, contract.Errors(problems))
	require.Equal(t, "[f:8: spec.clusterLabelSelectors[0]: the selector is empty, so it chooses every site "+
		"f:7: spec.remediationStrategy.maxConcurrency: 3500 is over the limit, so 1000 sites will go at once]", fmt.Sprint(problems))
	require.Equal(t, contract.MaxRolloutConcurrency, got.MaxConcurrency)
	require.Equal(t, []string{"name"}, got.Selectors)
}

const window = "  expectedDuration: 1h\n  window:\n    start: 01:00\n    end: 05:00\n"

// faults maps a file to the beginning of its only problem.
var faults = map[string]string{
	"# nothing\n":                                        "f:1: the file is empty",
	ownHead + "---\n" + talmHead:                         "f:9: the file holds 2 documents",
	own("Rollout", "RollOut"):                            `f:2: kind: "RollOut" does not describe a rollout; did you mean "Rollout"?`,
	own("kind: Rollout\n", ""):                           "f:1: kind: the field is required",
	own("/v1", "/v2"):                                    `f:1: apiVersion: "ztpflow.io/v2" is not allowed`,
	own("{name: r}", "{}"):                               "f:3: metadata.name: the field is required",
	own("name: r", "name: R"):                            `f:3: metadata.name: "R" is not a name`,
	own("maxConcurrency", "maxConcurency"):               `f:7: spec.maxConcurency: unknown field; did you mean "maxConcurrency"?`,
	own(": 2", ": 1001"):                                 "f:7: spec.maxConcurrency: must be from 1 to 1000",
	own(": 2", ": two"):                                  "f:7: spec.maxConcurrency: the value is text",
	own("  sites: [a]\n", ""):                            "f:4: spec.sites: no site is chosen",
	own(" [a]", "\n    -\n    - a\n    - B"):             `f:8: spec.sites[2]: "B" is not a name`,
	ownHead + "  name: other":                            "f:8: spec.name: unknown field; a rollout's name is metadata.name",
	ownHead + "  window:":                                "f:8: spec.window: the field is empty",
	ownHead + "  timeout: 240":                           `f:8: spec.timeout: "240" is not a duration`,
	ownHead + "  selectors: ['a in b']":                  `f:8: spec.selectors[0]: "a in b" is not a selector`,
	ownHead + "  selectors: [' ']":                       "f:8: spec.selectors[0]: the selector is empty",
	ownHead + "  spread: [{label: a b, max: 1}]":         `f:8: spec.spread[0].label: "a b" cannot be the key`,
	ownHead + "  onStart: {addLabels: {a: b c}}":         `f:8: spec.onStart.addLabels.a: no label can have the value "b c"`,
	ownHead + "  onSuccess: {removeLabels: [a=b]}":       `f:8: spec.onSuccess.removeLabels[0]: "a=b" cannot be the key`,
	ownHead + "  reason: " + strings.Repeat("x", 20<<10): "f:4: spec: the selectors, policies, labels and texts take over",
	ownHead + window + "    days: [Mon, Tues]":           `f:12: spec.window.days[1]: "Tues" is not one of`,
	ownHead + window + "    timeZone: Oslo":              `f:12: spec.window.timeZone: "Oslo" is not a time zone`,
	ownHead + window + "    timeZone: Local":             `f:12: spec.window.timeZone: "Local" is not a time zone`,
	ownHead + "  upgrade:\n    to: 4.10":                 `f:9: spec.upgrade.to: "4.10" is not a full version`,

	talmHead + "  backup: true":                                                       "f:8: spec.backup: backup is not supported",
	talm("managedPolicies", "manifestWorkTemplates"):                                  "f:6: spec.manifestWorkTemplates: manifestWorkTemplates is not supported",
	talmHead + "  actions: {afterCompletion: {deleteObjects: false}}":                 "f:8: spec.actions.afterCompletion.deleteObjects: deleteObjects is not supported",
	talmHead + "  actions: {beforeEnable: {addClusterLabel: {}}}":                     `f:8: spec.actions.beforeEnable.addClusterLabel: unknown field; did you mean "addClusterLabels"?`,
	talmHead + "  batchTimeoutAction: abort":                                          `f:8: spec.batchTimeoutAction: "abort" is not allowed`,
	talmHead + "  enable: 'false'":                                                    "f:8: spec.enable: the value is text",
	talmHead + "  clusterSelector: [a!=b]":                                            `f:8: spec.clusterSelector[0]: "a!=b" is not one label`,
	talmHead + "  clusterLabelSelectors:\n    - matchLabels:":                         "f:9: spec.clusterLabelSelectors[0]: the selector names no label",
	talmHead + "  clusterLabelSelectors: [matchExpressions: [{key: a, operator: =}]]": "f:8: spec.clusterLabelSelectors[0]: this is not a label selector",
	talmHead + "  blockingCRs: [name: r]":                                             "f:8: spec.blockingCRs: a rollout cannot wait for itself",
	talm("[a]", "[a, B]"):                                                             `f:5: spec.clusters[1]: "B" is not a name`,
	talm("[p]", "[]"):                                                                 "f:6: spec.managedPolicies: there is nothing to do; name the policies",
	talm("maxConcurrency: 2", ""):                                                     "f:7: spec.remediationStrategy.maxConcurrency: must be from 1",
	talm("2}", "2, canaries: [B]}"):                                                   `f:7: spec.remediationStrategy.canaries[0]: "B" is not a name`,
	talm("2}", "2, timeout: 0}"):                                                      "f:7: spec.remediationStrategy.timeout: must be from 1",
}

func TestAFaultIsReportedOnceWithItsLineAndField(t *testing.T) {
	for text, want := range faults {
		got, problems := Parse("f", []byte(text))
		require.Zero(t, got, text)
		require.Len(t, contract.Errors(problems), 1, text)
		require.True(t, strings.HasPrefix(problems[0].String(), want), "want %s\ngot  %s", want, problems[0])
	}
}

func TestEachFaultOfAnUpgradeHasItsOwnLine(t *testing.T) {
	_, problems := Parse("f", []byte(ownHead+`  upgrade:
    to: latest
    deadlines:
      operators:
        kube-apiserver: soon
    gates:
      - {operator: dns}
`))
	var places []string
	for _, p := range problems {
		places = append(places, fmt.Sprint(p.Line, " ", p.Field))
	}
	require.Equal(t, []string{"9 spec.upgrade.to", "12 spec.upgrade.deadlines.operators.kube-apiserver", "14 spec.upgrade.gates[0].condition"}, places)
}

func FuzzAFileGivesASoundRequestOrAnError(f *testing.F) {
	for name := range examples {
		f.Add([]byte(example(f, name)))
	}
	for text := range faults {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		request, problems := Parse("f", data)
		for _, p := range problems {
			require.Equal(t, "f", p.File)
			require.NotEmpty(t, p.Cause)
		}
		if len(contract.Errors(problems)) > 0 {
			require.Zero(t, request)
			return
		}
		require.Empty(t, request.Problems())
		for _, text := range request.Selectors {
			selector, err := labels.Parse(text)
			require.NoError(t, err)
			require.False(t, selector.Empty(), text)
		}
	})
}
