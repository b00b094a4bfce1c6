package upgrade

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func read(changes ...change) wire.Reading {
	return Seal(Read(cluster(changes...), wire.Query{Target: minor}))
}

func TestAPercentageChangesTheWordingAndNotTheStage(t *testing.T) {
	at := func(percent string, more ...change) wire.Fingerprint {
		return read(history("Partial", minor), says("Progressing=True "+percent+" complete, waiting on etcd"), all(more...)).Fingerprint
	}
	require.Equal(t, at("12%").Stage, at("3%").Stage)
	require.NotEqual(t, at("12%").Wording, at("3%").Wording)
	require.NotEqual(t, at("12%").Stage, at("12%", operatorsAt(minor, "etcd")).Stage)
}

func TestAReadingStaysSmallWhateverTheClusterSays(t *testing.T) {
	long := read(operator("etcd", "Degraded=True "+strings.Repeat("é\n", 1e5)))
	require.LessOrEqual(t, len(long.Report.Operators[0].Message), maxText)
	require.True(t, utf8.ValidString(long.Report.Operators[0].Message))

	crowded := read(func(s *Snapshot) {
		for i := range 2000 {
			newOperator(fmt.Sprint("new-", i))(s)
		}
	})
	require.Contains(t, crowded.Unreachable, "limit")
	require.Empty(t, crowded.Report.Operators)
}

func TestASkipExcusesOnlyTheOperatorThatItNames(t *testing.T) {
	sick := all(finished(minor), operator("etcd", "Degraded=True"), says("Failing=True Cluster operator etcd is degraded"))
	require.False(t, read(sick).ControlPlaneDone(nil))
	require.False(t, read(sick).ControlPlaneDone([]string{"storage"}))
	require.True(t, read(sick).ControlPlaneDone([]string{"etcd"}))
	require.False(t, read(sick, says("Failing=True a manifest is invalid")).ControlPlaneDone([]string{"etcd"}))
	require.False(t, read(sick, history("Partial", minor)).ControlPlaneDone([]string{"etcd"}))
}

func TestAnOperatorsClockStartsAtItsTurnAndSurvivesADistraction(t *testing.T) {
	var clocks wire.Clocks
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	since := func(minute int, changes ...change) map[string]int {
		reading := read(history("Partial", minor), all(changes...))
		var timed []contract.UpgradeWait
		clocks, timed = Advance(clocks, Deadlines{}.Platform(reading, nil), start.Add(time.Duration(minute)*time.Minute))
		minutes := map[string]int{}
		for _, w := range timed[:len(timed)-1] {
			minutes[w.Name] = int(w.Since.Sub(start).Minutes())
		}
		return minutes
	}
	sick, waitingOn := operator("storage", "Degraded=True"), func(name string) change { return says("Progressing=True waiting on " + name) }
	require.Equal(t, map[string]int{"etcd": 0, "storage": 0}, since(0, waitingOn("etcd"), sick))
	require.Equal(t, map[string]int{"etcd": 0}, since(5, waitingOn("etcd")))
	require.Equal(t, map[string]int{"etcd": 0, "storage": 7}, since(7, waitingOn("etcd"), sick))
	require.Equal(t, map[string]int{"storage": 10}, since(10, waitingOn("storage"), sick, operatorsAt(minor, "etcd")))
	require.Equal(t, map[string]int{"etcd": 20}, since(20, waitingOn("etcd"), operatorsAt(minor, "etcd"), operator("etcd", "Degraded=True")))
	require.Equal(t, map[string]int{"storage": 10}, since(25, waitingOn("storage"), operatorsAt(minor, "etcd")))
}

func TestOnlyAPlanThatLeadsToTheExpectedCSVIsApproved(t *testing.T) {
	want := contract.UpgradeSubscription{CSV: "ptp.v4.19.0-202601"}
	for csv, approved := range map[string]bool{
		"ptp.v4.19.0-202601": true, "ptp.v4.9.0": true, "ptp.4.18.2": true,
		"ptp.v4.19.0-202602": false, "ptp.v4.20.0": false, "sriov.v4.18.0": false, "ptp.latest": false,
	} {
		s := OLMSnapshot{Subscription: &Subscription{}, Plan: &InstallPlan{Metadata: Metadata{Name: "plan"}}}
		s.Subscription.Status.CurrentCSV, s.Plan.Spec.CSVs = csv, []string{csv}
		require.Equal(t, approved, JudgeSubscription(s, want).Approve == "plan", csv)
	}
}

func TestASubscriptionIsDoneOnlyWhenTheExpectedCSVHasSucceeded(t *testing.T) {
	want := contract.UpgradeSubscription{CSV: "ptp.v2.0.0"}
	judge := func(installed, phase string, conditions ...Condition) wire.SubscriptionVerdict {
		s := OLMSnapshot{Subscription: &Subscription{}, Installed: &ServiceVersion{}}
		status := &s.Subscription.Status
		status.State, status.InstalledCSV, status.CurrentCSV, status.Conditions = "AtLatestKnown", installed, installed, conditions
		s.Installed.Status.Phase = phase
		return JudgeSubscription(s, want)
	}
	require.True(t, judge(want.CSV, "Succeeded").Done)
	require.Equal(t, wire.SubscriptionVerdict{Stage: "ptp.v2.0.0 is Failed"}, judge(want.CSV, "Failed"))
	stale := judge("ptp.v1.0.0", "Succeeded", Condition{Type: "ResolutionFailed", Status: isTrue, Message: "no such channel"})
	require.False(t, stale.Done)
	require.Contains(t, stale.Detail, "no such channel")
	require.False(t, JudgeSubscription(OLMSnapshot{}, want).Done)
}

func TestALogYieldsOnlyTheNamesOfAPIs(t *testing.T) {
	const failed = "the server could not find the requested resource"
	log := "password=hunter2 failed to list *v1.MachineOSConfig: " + failed + "\n" +
		"Failed to list *v1beta1.Snap: " + failed + " (get snaps.storage.example.com)\n" +
		"failed to list *v1.MachineOSConfig: " + failed + "\n" +
		`{"error":"no matches for kind \"NetworkPolicy\" in version \"net.example.com/v2\""}` + "\n" +
		"failed to list *v1.Pod: connection refused\n"
	suspects := Suspects([]byte(log))
	require.Equal(t, []API{
		{Version: "v1", Kind: "MachineOSConfig"},
		{Group: "storage.example.com", Version: "v1beta1", Resource: "snaps"},
		{Group: "net.example.com", Version: "v2", Kind: "NetworkPolicy"},
	}, suspects)

	var o Operator
	o.Status.RelatedObjects = []RelatedObject{{Group: "other.example.com", Resource: "maps"}, {Group: "machineconfiguration.openshift.io", Resource: "machineconfigs"}}
	var names []string
	for _, api := range suspects {
		name, inferred := o.Name(api)
		names = append(names, fmt.Sprint(name, " ", inferred))
	}
	require.Equal(t, []string{"machineosconfigs.machineconfiguration.openshift.io true", "snaps.storage.example.com false", "networkpolicies.net.example.com true"}, names)
}
