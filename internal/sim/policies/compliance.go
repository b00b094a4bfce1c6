package policies

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	maxHistory = 10
	slowSteps  = 30
	flapSteps  = 5
)

func (h *hub) registerCompliance() {
	h.spokes = h.NewController(spokeManager, h.reconcileCompliance)
	h.OnTouch(func(namespace string) {
		if h.ManagedClusters.Get("", namespace) != nil {
			engine.WakeAll(h.spokes, h.policies.In(namespace))
		}
	})
	h.OnWipe(h.forget)
	h.policies.OnChange(func(c engine.Change[*policy]) {
		if !c.Latest.isReplica() {
			return
		}
		h.spokes.Wake(c.Latest.Key())
		h.notePruning(c)
		if c.Added || c.Removed || !slices.EqualFunc(c.Old.Status.Details, c.New.Status.Details, sameVerdict) {
			// Others may depend on this one, or demand the same objects.
			for _, other := range h.policies.In(c.Latest.Namespace) {
				h.spokes.WakeLater(other.Key())
			}
		}
	})
}

func sameVerdict(a, b detail) bool { return a.Compliant == b.Compliant }

// audit is one spoke's look at one replica.
type audit struct {
	*hub
	site    string
	replica *policy
	memory  *spokeMemory
}

// reconcileCompliance is the spoke's policy controller. While it cannot report, the replica keeps its old verdict.
func (h *hub) reconcileCompliance(ctx context.Context, p *engine.Pass) error {
	site := p.Key.Namespace
	mc, replica := h.ManagedClusters.Get("", site), h.policies.Get(site, p.Key.Name)
	if mc == nil || !mc.Status.Conditions.Holds(world.Joined) || !h.Running(site) || !h.Manages(site) {
		return nil
	}
	a := audit{hub: h, site: site, replica: replica, memory: h.memoryOf(site)}
	a.memory.Lock()
	defer a.memory.Unlock()
	a.follow(h.Spokes.System(site))
	if a.flap(p); replica == nil || !replica.isReplica() || !h.Heard(site) || a.suffers(world.FaultSilent) {
		return nil
	}
	a.recall()

	steps := 1
	if a.suffers(world.FaultSlow) {
		steps = slowSteps
	}
	if a.upToDate() || a.memory.flaps[replica.Name] != inFlap && !p.Waited("report", steps) {
		return nil
	}
	a.enforce()
	return engine.SetStatus(ctx, h.policies, replica, replica.Status, a.status())
}

func (a audit) suffers(fault world.Fault) bool {
	return a.FaultNames(a.site, fault, a.replica.Name, rootOf(a.replica.Name).Name)
}

// flap reboots the spoke once, a while after the policy has come to comply.
func (a audit) flap(p *engine.Pass) {
	name, asked := p.Key.Name, a.replica != nil && a.suffers(world.FaultFlaps)
	switch phase := a.memory.flaps[name]; {
	case !asked:
		delete(a.memory.flaps, name)
	case phase == beforeFlap && a.replica.Status.Compliant == compliant && p.Waited("flap", flapSteps):
		a.memory.flaps[name] = inFlap
	case phase == inFlap && p.Waited("reboot", flapSteps):
		a.memory.flaps[name] = afterFlap
	}
	a.SetRebooting(a.site, a.memory.rebooting())
}

// recall believes the verdicts that a replica had when this process began, since a spoke's memory is not stored.
func (a audit) recall() {
	if a.memory.known[a.replica.Name] {
		return
	}
	a.memory.known[a.replica.Name] = true
	for _, t := range a.replica.Spec.Templates {
		if d := a.reported(t); d.Compliant == compliant && a.current(d, t) {
			a.apply(t, true)
		}
	}
}

func (a audit) reported(t template) detail {
	for _, d := range a.replica.Status.Details {
		if d.Template.Name == t.name() {
			return d
		}
	}
	return detail{}
}

// current reports whether the newest entry is about the template's present generation, which ends the entry's name.
func (a audit) current(d detail, t template) bool {
	return len(d.History) > 0 && strings.HasSuffix(d.History[0].Event, t.generation(a.replica))
}

func (a audit) enforceable(t template) bool {
	return t.remediation(a.replica) == enforce && a.unmetDependency(t) == "" && !a.suffers(world.FaultNeverComplies)
}

func (a audit) upToDate() bool {
	templates := a.replica.Spec.Templates
	return len(templates) == len(a.replica.Status.Details) && !slices.ContainsFunc(templates, func(t template) bool {
		_, message := a.judge(t)
		d := a.reported(t)
		return !a.current(d, t) || d.History[0].Message != message ||
			a.enforceable(t) && slices.ContainsFunc(t.demands(), func(d demand) bool { return !a.memory.meets(d) })
	})
}

func (a audit) enforce() {
	changed := false
	for _, t := range a.replica.Spec.Templates {
		changed = a.enforceable(t) && a.apply(t, false) || changed
	}
	if changed {
		a.Record.Note(a.site, "enforced "+a.replica.Name)
	}
}

// apply makes the spoke match a template, and reports whether that changed it. approved skips the wait for an InstallPlan's approval.
func (a audit) apply(t template, approved bool) (changed bool) {
	nth := map[string]int{}
	for _, d := range t.demands() {
		nth[objectKey(d.Object)]++
		changed = a.memory.enforce(fmt.Sprint(a.replica.Name, "/", t.name(), "/", nth[objectKey(d.Object)]), d) || changed
		if subscription, is := d.Object.subscription(); is && !d.forbids() {
			subscription.Manual = subscription.Manual && !approved
			a.Spokes.Subscribe(a.site, subscription)
		}
	}
	return changed
}

func (a audit) status() policyStatus {
	var status policyStatus
	var verdicts []string
	for _, t := range a.replica.Spec.Templates {
		verdict, message := a.judge(t)
		d := a.reported(t)
		if !a.current(d, t) || d.History[0].Message != message {
			now := time.Now()
			event := fmt.Sprintf("%s.%x%s", a.replica.Name, now.UnixNano(), t.generation(a.replica))
			d.History = slices.Concat([]entry{{metav1.NewTime(now), message, event}}, d.History[:min(len(d.History), maxHistory-1)])
		}
		d.Template.Name, d.Compliant = t.name(), verdict
		status.Details, verdicts = append(status.Details, d), append(verdicts, verdict)
	}
	status.Compliant = sum(verdicts)
	return status
}

func (a audit) judge(t template) (verdict, message string) {
	if unmet := a.unmetDependency(t); unmet != "" {
		if verdict = pending; t.IgnorePending {
			verdict = compliant
		}
		return verdict, verdict + "; Dependencies were not satisfied: 1 is still pending (" + unmet + ")"
	}
	broken := a.suffers(world.FaultNeverComplies) || a.memory.flaps[a.replica.Name] == inFlap
	verdict = compliant
	var findings []string
	for _, d := range t.demands() {
		state, met := a.inspect(d, broken)
		if met {
			findings = append(findings, "notification - "+d.Object.describe(state))
		} else {
			verdict, findings = nonCompliant, append(findings, "violation - "+d.Object.describe(state))
		}
	}
	return verdict, verdict + "; " + strings.Join(findings, "; ")
}

func (a audit) inspect(d demand, broken bool) (state string, met bool) {
	met = !broken && a.memory.meets(d)
	if subscription, is := d.Object.subscription(); is && met && !d.forbids() && d.Object.Status.State != "" {
		live, _ := a.Spokes.Subscription(a.site, subscription.Namespace, subscription.Name)
		met = live.State == d.Object.Status.State
	}
	switch {
	case d.forbids() && met:
		return "missing as expected", true
	case d.forbids():
		return "found", false
	case met:
		return "found as specified", true
	case a.memory.has(d.Object):
		return "found but not as specified", false
	}
	return "not found", false
}

func (a audit) unmetDependency(t template) string {
	for _, d := range slices.Concat(a.replica.Spec.Dependencies, t.Dependencies) {
		if a.verdictOn(d) != d.Compliance {
			return d.Kind + " " + d.Name
		}
	}
	return ""
}

func (a audit) verdictOn(d dependency) string {
	if d.Kind == kinds.Policy.Name {
		root := engine.Key{Namespace: cmp.Or(d.Namespace, rootOf(a.replica.Name).Namespace), Name: d.Name}
		if other := a.policies.Get(a.site, replicaName(root)); other != nil {
			return other.Status.Compliant
		}
		return ""
	}
	for _, other := range a.policies.In(a.site) {
		for _, reported := range other.Status.Details {
			if reported.Template.Name == d.Name {
				return reported.Compliant
			}
		}
	}
	return ""
}
