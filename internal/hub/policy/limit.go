package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// Limit judges a unit's changes by the installed sites that always-enforcing policies would act on at once.
type Limit struct {
	Cache *kube.Cache
	Unit  contract.UnitID
	// MaxEnforced is how many such sites need no acceptance.
	MaxEnforced int
	// LabelsInGit returns the labels that Git gives a site's cluster.
	LabelsInGit func(site string) map[string]string
	// EnforcingInGit returns the plans of the units in Git that have an always-enforcing policy.
	EnforcingInGit func() []Plan
	// ActsOn, if set, is told of each installed site that a judged change would act on, whether or not that needs an acceptance.
	ActsOn func(site string)
}

// Write is a policy, or a part of its placement, as the hub has it and as it would be written. Live is nil for a new one.
type Write struct{ Live, Desired *unstructured.Unstructured }

// Change is what an apply would do to a unit's policies.
type Change struct {
	Writes map[contract.ObjectRef]Write
	// Pruned are deleted on a confirmation, and need no second one.
	Pruned []*kube.Record
	// Readers are the policies whose hub templates read an object that changes. To a site that is an edit of the policy.
	Readers []contract.ObjectRef
}

// Harms says what needs an acceptance about a change.
func (l Limit) Harms(ctx context.Context, change Change) (harms []string, err error) {
	before, after, changed := l.views(change)
	edits, err := editsOf(ctx, slices.AppendSeq(slices.Clone(change.Readers), maps.Keys(changed)), before, after)
	if err != nil || len(edits) == 0 {
		return nil, err
	}
	f, err := readFleet(ctx, l.Cache)
	if err != nil {
		return nil, err
	}
	var reached, pruned impact
	defer func() { l.trace(ctx, reached.pairs, pruned.pairs, harms) }()
	for _, edit := range edits {
		if w := changed[edit.at]; w.Live != nil {
			edit.edited, edit.shrinks = !sameContent(w.Live, w.Desired), dropsPrunedObjects(w.Live, w.Desired)
		}
		edit.edited = edit.edited || slices.Contains(change.Readers, edit.at)
		edit.judge(f, l.FutureLabels, &reached, &pruned)
	}
	if len(pruned.sites) > 0 {
		harms = append(harms, pruned.describe(f, "this change would delete objects"))
	}
	acts := reached.describe(f, "this change would act")
	if l.exceeds(f, reached) {
		return append(harms, acts), nil
	}
	many, err := l.reachesManyWithOthers(ctx, f, reached)
	if many {
		harms = append(harms, fmt.Sprintf("%s, and on more than %d with the other changes in Git", acts, l.MaxEnforced))
	}
	return harms, err
}

func (l Limit) exceeds(f *fleet, reached impact) bool {
	return len(reached.sites) > l.MaxEnforced || len(reached.pausedIn(f)) > 0
}

// views returns the hub before and after a change, and the writes that make a difference.
func (l Limit) views(change Change) (before, after *view, changed map[contract.ObjectRef]Write) {
	before, after, changed = newView(l.Cache), newView(l.Cache), map[contract.ObjectRef]Write{}
	for _, record := range change.Pruned {
		before.put(record.Ref(), nil)
		after.put(record.Ref(), nil)
	}
	for at, w := range change.Writes {
		var was *kube.Record
		if w.Live != nil {
			was = kube.RecordOf(at.ObjectKind, w.Live)
			was.Owner = l.Unit
		}
		is := kube.RecordOf(at.ObjectKind, w.Desired)
		is.Owner = l.Unit
		if was == nil || was.PlacingTerms() != is.PlacingTerms() || is.Kind == kube.Policy && !sameContent(w.Live, w.Desired) {
			changed[at] = w
		}
		before.put(at, was)
		after.put(at, is)
	}
	return before, after, changed
}

// Plan is a unit's policies and their placement as Git has them, without the policies' content.
type Plan struct {
	unit    contract.UnitID
	records []*kube.Record
}

// PlanOf returns the plan of a unit's objects, and whether any of its policies always enforces.
func PlanOf(id contract.UnitID, objects []render.Object) (plan Plan, enforces bool) {
	plan.unit = id
	for _, object := range objects {
		if kind := object.Ref().ObjectKind; slices.Contains(kube.PolicyKinds, kind) {
			record := kube.RecordOf(kind, object.Unstructured)
			if record.Owner = id; kind == kube.Policy {
				record.Annotations = map[string]string{kube.AnnotationContent: ContentOf(object.Unstructured)}
			}
			plan.records, enforces = append(plan.records, record), enforces || kube.EnforcingKey(record) != ""
		}
	}
	return plan, enforces
}

// reachesManyWithOthers reports whether Git, with the changes to its other units, acts on more sites than it may. A source
// CR that each site's own template wraps would otherwise reach a fleet, one site at a time.
func (l Limit) reachesManyWithOthers(ctx context.Context, f *fleet, own impact) (bool, error) {
	if len(own.sites) == 0 {
		return false, nil
	}
	total := maps.Clone(own.sites)
	for _, plan := range l.EnforcingInGit() {
		if plan.unit == l.Unit {
			continue
		}
		pending, err := l.pendingReach(ctx, f, plan)
		if err != nil {
			return false, err
		}
		// A unit that is held by itself acts on nothing.
		if !l.exceeds(f, pending) {
			maps.Copy(total, pending.sites)
		}
		if len(total) > l.MaxEnforced {
			return true, nil
		}
	}
	return false, nil
}

// pendingReach is what applying another unit's plan would act on.
func (l Limit) pendingReach(ctx context.Context, f *fleet, plan Plan) (reached impact, err error) {
	before, after := newView(l.Cache), newView(l.Cache)
	var changed []contract.ObjectRef
	for _, record := range plan.records {
		live, err := before.get(ctx, record.Ref())
		if err != nil {
			return reached, err
		}
		after.put(record.Ref(), record)
		if live == nil || live.PlacingTerms() != record.PlacingTerms() || live.Content() != record.Content() {
			changed = append(changed, record.Ref())
		}
	}
	edits, err := editsOf(ctx, changed, before, after)
	for _, edit := range edits {
		// Another tool's policy has no hashes, and is not written until it is adopted.
		edit.edited = edit.was.policy != nil && edit.is.policy != nil && edit.was.policy.Content() != "" &&
			edit.was.policy.Content() != edit.is.policy.Content()
		edit.judge(f, l.FutureLabels, &reached, &impact{})
	}
	return reached, err
}

// WithLabels returns a copy of some labels, without some keys and with more labels.
func WithLabels(some map[string]string, without []string, with map[string]string) map[string]string {
	kept := maps.Clone(some)
	maps.DeleteFunc(kept, func(key, _ string) bool { return slices.Contains(without, key) })
	return labels.Merge(kept, with)
}

// FutureLabels are those that a cluster will have once its site has taken the newest commit.
func (l Limit) FutureLabels(cluster *kube.Record) map[string]string {
	inGit := l.LabelsInGit(cluster.Name)
	if inGit == nil {
		return cluster.Labels
	}
	future := WithLabels(cluster.Labels, cluster.LabelsFromGit, inGit)
	// What the hub has filled in stays, since an apply no longer sends the request for it.
	for key, request := range render.DetectedLabels() {
		if filled, has := cluster.Labels[key]; has && inGit[key] == request {
			future[key] = filled
		}
	}
	return future
}

// RelabellingHarms names the policies that would prune the cluster, and those that Git extends to
// more clusters at once than it may, this one among them.
func (l Limit) RelabellingHarms(ctx context.Context, cluster *kube.Record, labels map[string]string) (harms []string, err error) {
	if maps.Equal(cluster.Labels, labels) {
		return nil, nil
	}
	view := newView(l.Cache)
	policies, err := Enforcing(ctx, l.Cache)
	if err != nil || len(policies) == 0 {
		return nil, err
	}
	f, err := readFleet(ctx, l.Cache)
	if err != nil {
		return nil, err
	}
	var reached impact
	var gained, pruned []Effect
	defer func() { l.trace(ctx, gained, pruned, harms) }()
	for _, at := range policies {
		p, err := view.placingOf(ctx, at)
		if err != nil {
			return nil, err
		}
		switch had, has := p.enforcesOn(cluster, cluster.Labels, f.exclusive), p.enforcesOn(cluster, labels, f.exclusive); {
		case had && !has && p.policy.Prunes:
			pruned = append(pruned, Effect{Policy: at, Site: cluster.Name})
			harms = append(harms,
				fmt.Sprintf("the change of its labels takes %s off the cluster, which would delete that policy's objects there", at))
		case has && !had:
			gained = append(gained, Effect{Policy: at, Site: cluster.Name})
			reached.add(at, cluster.Name)
			for i := 0; i < len(f.clusters) && len(reached.sites) <= l.MaxEnforced; i++ {
				c := f.clusters[i]
				gains := !p.enforcesOn(c, c.Labels, f.exclusive) && p.enforcesOn(c, l.FutureLabels(c), f.exclusive)
				if gains && f.counts(c) && !f.ledgerOf(c.Name).Paused {
					reached.add(at, c.Name)
				}
			}
		}
	}
	if len(reached.sites) > l.MaxEnforced {
		harms = append(harms, fmt.Sprintf("the labels in Git would have %s always enforce on more than %d further installed sites at once",
			someOf(reached.policies), l.MaxEnforced))
	}
	return harms, nil
}
