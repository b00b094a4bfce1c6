package web

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	sampleCommit = "7c41e09ab35d62f8a1c04be97d3f5a2c86e10b44"
	storageStall = "stalled on storage: the cluster does not serve volumesnapshots.snapshot.storage.k8s.io, which its pods need; still at 4.18.9"
)

func before(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute) }

func (f *fakeFleet) add(id contract.UnitID, phase contract.Phase, minutes int, message string) *contract.Status {
	f.units[id] = &contract.Status{
		Summary: contract.Summary{UnitID: id, Repo: "default", Phase: phase, Message: message, Since: before(minutes), Commit: sampleCommit},
		Path:    fmt.Sprintf("%ss/%s.yaml", id.Kind, id.Name), Changes: &contract.ChangeCount{Configured: 1, Unchanged: 10},
	}
	return f.units[id]
}

func emptyFleet() *fakeFleet {
	return &fakeFleet{
		units: map[contract.UnitID]*contract.Status{}, calls: map[string]int{}, errs: map[string]error{},
		repo: contract.RepoStatus{Name: "default", Commit: sampleCommit, Head: sampleCommit, SyncedAt: before(3)},
	}
}

// sampleFleet has at least three sites: oslo-12 is being configured, bergen-3 is stuck in an upgrade,
// and narvik-1 is gone from Git. A large one has every other trouble too.
func sampleFleet(sites int) *fakeFleet {
	f := emptyFleet()
	oslo := f.add(contract.Site("oslo-12"), contract.Configuring, 14, "policy ztp-group/group-du-tuning (3 of 4, wave 10): enforcing; the PerformanceProfile is not as specified")
	oslo.Version, oslo.WaitingSince = "4.19.3", before(6)
	bergen := f.add(contract.Site("bergen-3"), contract.Ready, 90000, "installed, configured and available")
	bergen.Version, bergen.Upgrade = "4.18.9", "u-1"
	narvik := f.add(contract.Site("narvik-1"), contract.PendingDeprovision, 190, "gone from Git, and nothing has been deleted; put it back, or confirm with `ztpflow site deprovision narvik-1 --confirm narvik-1`")
	narvik.Version, narvik.Removed = "4.18.9", true
	towns := strings.Fields("alta bodo drammen elverum floro gjovik hamar larvik molde namsos sandnes tromso voss")
	for i := range sites - 3 {
		f.addSite(fmt.Sprintf("%s-%03d", towns[i%len(towns)], i/len(towns)+1), i)
	}
	f.addRecords()
	f.addSets(sites)
	f.upgrades = map[string]contract.UpgradeStatus{"bergen-3": sampleUpgrade()}
	f.addRollouts(sites)
	f.freezes = &contract.Freezes{Freezes: []contract.Freeze{
		{Name: "storm", From: before(90), Selectors: []string{"region=north"}, Reason: "a storm on the coast", By: "on-call"},
		{Name: "easter", From: before(-9000), To: before(-19000), Reason: "the holidays", File: "freezes/easter.yaml"},
	}}
	if f.repo.Units = len(f.units); sites > 1000 {
		f.repo.Problems = []contract.Problem{{File: "sites/hamar-040.yaml", Line: 31, Field: "spec.clusters[0].nodes[0].bootMACAddress", Cause: `"b4:96:91" is not a MAC address`, Fix: "write six pairs of hex digits"}}
	}
	return f
}

func (f *fakeFleet) addSite(name string, i int) {
	site := f.add(contract.Site(name), contract.Ready, 3000+i*37%200000, "installed, configured and available")
	site.Version = []string{"4.18.9", "4.19.3", "4.18.9", "4.18.4", "4.18.9", "4.19.3", "4.17.21"}[i%7]
	enter := func(phase contract.Phase, minutes int, message string) {
		site.Phase, site.Since, site.Message, site.Version = phase, before(minutes), message, ""
	}
	switch {
	case i%1500 == 700:
		enter(contract.Installing, 20+i%70, fmt.Sprintf("BareMetalHost %s/du-%d has a registration error: cannot reach the BMC at 10.40.%d.%d", name, i, i%200, i%97))
		site.Stalled, site.Trouble = true, contract.TroubleHost
	case i%450 == 33:
		enter(contract.Blocked, 9+i%17, "ClusterImageSet openshift-4.19.4 does not exist")
	case i%311 == 150 || i%13 == 8 && i/13%270 < 24:
		enter(contract.Installing, 2+i%50, "waiting for the installer: Installation in progress")
	case i%1700 == 900:
		site.Paused = true
	case i%1100 == 410:
		site.HeldBack = 1
	}
}

func (f *fakeFleet) addRecords() {
	phase := func(minutes int, phase contract.Phase, text string) contract.Event {
		return contract.Event{At: before(minutes), Type: contract.EventPhase, Phase: phase, Text: text}
	}
	f.history = map[string]contract.History{"oslo-12": {Events: []contract.Event{
		{At: before(75), Type: contract.EventCommit, Text: "defined in Git", Commit: sampleCommit, By: "ran-team", Reason: "Add the site on the harbour"},
		phase(75, contract.Pending, "applying commit 7c41e09ab3"), phase(74, contract.Blocked, "Secret oslo-12/bmc does not exist"),
		phase(62, contract.Installing, "waiting for the hosts to boot"), phase(14, contract.Configuring, "working out which policies the site should get"),
	}}}
	common, group := contract.PolicySet("ztp-common", "common"), contract.PolicySet("ztp-group", "group-du")
	f.policies = map[string][]contract.PolicyState{"oslo-12": {
		{Namespace: "ztp-common", Name: "common-catalog", Unit: common, Wave: new(1), Verdict: contract.VerdictCompliant},
		{Namespace: "ztp-common", Name: "common-operators", Unit: common, Wave: new(2), Verdict: contract.VerdictCompliant},
		{Namespace: "ztp-group", Name: "group-du-tuning", Unit: group, Wave: new(10), Verdict: contract.VerdictNonCompliant, Enforced: true, Message: "the PerformanceProfile is not as specified"},
		{Namespace: "security", Name: "audit-log", Verdict: contract.VerdictUnknown, Message: "the cluster has given no verdict yet"},
	}}
	object := func(kind, namespace, name string) contract.ObjectRef {
		return contract.ObjectRef{ObjectKind: contract.ObjectKind{Kind: kind}, Namespace: namespace, Name: name}
	}
	f.preview = contract.Preview{
		Delete: []contract.ObjectRef{
			object("ManagedCluster", "", "narvik-1"), object("BareMetalHost", "narvik-1", "du-1.narvik.example.com"),
			object("ClusterDeployment", "narvik-1", "narvik-1"), object("InfraEnv", "narvik-1", "narvik-1"), object("Namespace", "", "narvik-1"),
		},
		Others: []contract.ObjectRef{object("Secret", "narvik-1", "made-by-hand")},
		Notes:  []string{"Namespace narvik-1 may hold more: ztpflow has no right to list 2 kinds"},
	}
}

func (f *fakeFleet) addSets(sites int) {
	f.add(contract.PolicySet("ztp-common", "common"), contract.Ready, 4000, "applied").Compliance = &contract.Compliance{Clusters: sites, Compliant: sites}
	f.add(contract.PolicySet("ztp-group", "group-du"), contract.Ready, 4000, "applied").Compliance = &contract.Compliance{
		Clusters: sites, Compliant: sites - 2 - sites/40, NonCompliant: []string{"oslo-12"}, Unknown: []string{"bergen-3"},
	}
	f.add(contract.Resources("default", "policies"), contract.Ready, 4000, "applied")
	others, behind := f.otherSites(), sites/40
	offline := contract.Violation{Verdict: contract.VerdictUnknown, Message: "the cluster does not answer the hub, so no verdict counts", Sites: []string{"bergen-3"}}
	f.verdicts = map[string]contract.ComplianceReport{"ztp-group/group-du": {Policies: []contract.PolicyCompliance{
		{Namespace: "ztp-group", Name: "group-du-ptp", Compliant: append([]string{"oslo-12"}, others...), Violations: []contract.Violation{offline}},
		{Namespace: "ztp-group", Name: "group-du-tuning", Compliant: others[behind:], Violations: []contract.Violation{
			{Verdict: contract.VerdictNonCompliant, Message: "the PerformanceProfile is not as specified", Sites: append([]string{"oslo-12"}, others[:behind]...)}, offline,
		}},
	}}}
}

// otherSites are all but oslo-12 and bergen-3.
func (f *fakeFleet) otherSites() (names []string) {
	for id := range maps.Keys(f.units) {
		if id.Kind == contract.KindSite && id.Name != "oslo-12" && id.Name != "bergen-3" {
			names = append(names, id.Name)
		}
	}
	slices.Sort(names)
	return names
}

func sampleUpgrade() contract.UpgradeStatus {
	u := contract.UpgradeStatus{
		Site: "bergen-3", Phase: contract.UpgradeOperators, Message: storageStall, Started: before(82), Since: before(80), Stalled: true, Stuck: []string{"storage"},
		Request: contract.UpgradeRequest{To: "4.19.3", By: "ran-team", Reason: "the spring release"},
		Waits: []contract.UpgradeWait{
			{Kind: contract.UpgradeOfCluster, Name: "control plane", Since: before(80), Deadline: before(-100)},
			{Kind: contract.UpgradeOfOperator, Name: "storage", Since: before(43), Deadline: before(13), Stalled: true},
		},
	}
	u.Target, u.Version, u.OperatorsTotal, u.OperatorsAtTarget = "4.19.3", "4.18.9", 14, 10
	u.Diagnoses = []contract.UpgradeDiagnosis{{Operator: "storage", Message: "its pods fail to list volumesnapshots.snapshot.storage.k8s.io, which the cluster does not serve"}}
	u.Pools = []contract.UpgradePool{{Name: "master", Machines: 1}}
	for _, o := range []struct {
		name      string
		end, took int
	}{
		{"config-operator", 78, 2}, {"etcd", 70, 8}, {"kube-apiserver", 57, 13}, {"kube-controller-manager", 52, 5}, {"kube-scheduler", 51, 6},
		{"machine-api", 49, 2}, {"openshift-apiserver", 43, 6}, {"ingress", 39, 4}, {"monitoring", 34, 9}, {"console", 41, 0},
	} {
		u.Finished = append(u.Finished, contract.UpgradeFinish{Kind: contract.UpgradeOfOperator, Name: o.name, At: before(o.end), Seconds: float64(60 * o.took)})
		u.Operators = append(u.Operators, contract.UpgradeOperator{Name: o.name, Role: contract.UpgradeRoleDone})
	}
	for _, name := range []string{"storage", "network", "dns", "machine-config"} {
		u.Operators = append(u.Operators, contract.UpgradeOperator{Name: name, Role: contract.UpgradeRoleWaiting})
	}
	return u
}

func (f *fakeFleet) addRollouts(sites int) {
	spring := contract.RolloutStatus{
		Name: "spring", Phase: contract.RolloutRolling, Message: "waiting for the next maintenance window", Started: before(3000), Since: before(2800),
		Total: sites, Succeeded: sites * 2 / 7, Stalled: 1, Failed: sites / 100, Running: sites / 70, Concurrency: 50, Budget: sites/50 + 1, EstimatedEnd: before(-7000),
		Commands: []contract.Event{{Command: contract.CommandResume, By: "ola", At: before(2800), Reason: "the pool is mended"}},
		By:       "kari", Purpose: "the spring release", Version: "4.19.3", Policies: contract.Pin{{Policy: "ztp-group/group-du-tuning", Commit: sampleCommit}},
		Active: []string{"bergen-3"}, Causes: []contract.RolloutCause{{Cause: "stalled on storage", Sites: 1, Example: "bergen-3", Message: storageStall}},
	}
	if spring.Pending = sites - spring.Succeeded - spring.Failed - spring.Running - 1; spring.Failed > 0 {
		spring.Causes = append([]contract.RolloutCause{{Cause: "refused by preflight", Sites: spring.Failed, Example: "alta-001", Message: "the pool master is degraded"}}, spring.Causes...)
	}
	results := []contract.RolloutSite{{Name: "bergen-3", Result: contract.SiteStalled, Cause: "stalled on storage"}}
	for i, name := range append(f.otherSites(), "oslo-12") {
		site := contract.RolloutSite{Name: name, Result: contract.SitePending, Canary: i >= spring.Failed && i < spring.Failed+2}
		switch {
		case i < spring.Failed:
			site.Result, site.Cause = contract.SiteFailed, "refused by preflight"
		case i < spring.Failed+spring.Succeeded:
			site.Result = contract.SiteSucceeded
		case i < spring.Failed+spring.Succeeded+spring.Running:
			site.Result = contract.SiteRunning
		}
		results = append(results, site)
	}
	f.results = map[string][]contract.RolloutSite{"spring": results, "ptp": nil}
	f.rollouts = map[string]contract.RolloutStatus{
		"spring": spring,
		"ptp":    {Name: "ptp", Phase: contract.RolloutCompleted, Message: "every site has succeeded", Started: before(30000), Since: before(29000), Total: sites, Succeeded: sites},
	}
}

// troubledFleet has a subject for every action.
func troubledFleet() *fakeFleet {
	f := sampleFleet(3)
	site := func(name string, phase contract.Phase, message string) *contract.Status {
		return f.add(contract.Site(name), phase, 30, message)
	}
	site("paused", contract.Ready, "available").Paused = true
	site("tracked", contract.Blocked, "Argo CD tracks it").TrackedBy = "Argo CD"
	site("failed", contract.Failed, "the disk is too small")
	site("gone", contract.Deprovisioned, "deleted from the hub").Deprovision = &contract.Confirmation{Mode: contract.ModeDelete}
	leaving := site("leaving", contract.PendingMove, "Git defines it under hub south")
	leaving.Removed, leaving.MoveTo = true, "south"
	site("moving", contract.Moving, "copying").Move = &contract.Move{Step: contract.MoveCopy}
	held := site("held", contract.Ready, "available")
	held.HeldBack, held.Unaccepted, held.Replaces = 3, []string{"BareMetalHost held/du-1 gets another BMC"}, []string{"narvik-1"}
	held.RemovedNodes, held.Dropped = []string{"worker-2"}, []contract.ObjectRef{{ObjectKind: contract.ObjectKind{Kind: "Secret"}, Name: "old"}}
	stuck := site("stuck", contract.Deleting, "waiting for BareMetalHost stuck/du-1 to go; held by the finalizers a.example/x, b.example/y")
	stuck.Stalled, stuck.Finalizers, stuck.Deprovision = true, []string{"a.example/x", "b.example/y"}, &contract.Confirmation{Mode: contract.ModeDelete}
	half := site("half", contract.Ready, "its update to 4.19.3 has begun, and no upgrade follows it")
	half.Stalled, half.Trouble, half.Params = true, contract.TroubleHalfUpgraded, contract.Params{"to": "4.19.3"}
	bmc := site("bmc", contract.Installing, "BareMetalHost bmc/du-1 has a registration error: HTTP 401")
	bmc.Stalled, bmc.Trouble, bmc.WaitingSince = true, contract.TroubleHost, before(1)

	pivoted := contract.UpgradeStatus{Site: "oslo-12", Phase: contract.UpgradeOperators, Paused: true, Started: before(20), Request: contract.UpgradeRequest{To: "4.20.2"}}
	pivoted.RollbackUntil = before(-9000)
	f.upgrades["oslo-12"] = pivoted
	waiting, halted := f.rollouts["spring"], f.rollouts["spring"]
	waiting.Name, waiting.Phase, waiting.Message = "waiting", contract.RolloutAwaitingApproval, "the canaries are done; `approve` starts the rest"
	halted.Name, halted.Phase, halted.Failed = "halted", contract.RolloutPaused, 1
	f.rollouts["waiting"], f.rollouts["halted"], f.results["waiting"] = waiting, halted, f.results["spring"]
	return f
}

// observedFleet has only what a server has that observes.
func observedFleet() *fakeFleet {
	f := emptyFleet()
	for name, observation := range map[string]contract.Observation{"oslo-12": contract.Differs, "bergen-3": contract.Identical, "narvik-1": contract.OnlyOnHub} {
		f.add(contract.Site(name), contract.Observed, 5, string(observation)).Observation = observation
	}
	f.site("oslo-12").Drift = []string{"ManagedCluster oslo-12: metadata.labels.group"}
	return f
}
