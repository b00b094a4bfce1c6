package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
)

// guardLabels holds the labels of a running cluster where their change would do what a change to a policy may not.
func (a *applier) guardLabels(ctx context.Context, p pair) error {
	cluster := recordOf(kindManagedCluster, p.live)
	harms, err := a.relabellingHarms(ctx, cluster, withLabels(cluster.Labels, cluster.labelsFromGit, p.wanted().GetLabels()))
	safe := true
	for _, harm := range harms {
		safe = a.accepted("%s: %s", p.at, harm) && safe
	}
	if !safe {
		unstructured.RemoveNestedField(p.desired.Object, pathLabels...)
		p.desired.SetLabels(pick(cluster.Labels, cluster.labelsFromGit...))
	}
	return err
}

func withLabels(labels map[string]string, without []string, with map[string]string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, labels)
	for _, key := range without {
		delete(changed, key)
	}
	maps.Copy(changed, with)
	return changed
}

// futureLabels are those that a cluster will have once its site has taken the newest commit.
func (a *applier) futureLabels(cluster *Record) map[string]string {
	inGit := a.LabelsInGit(cluster.Name)
	if inGit == nil {
		return cluster.Labels
	}
	return withLabels(cluster.Labels, cluster.labelsFromGit, inGit)
}

// labelsFromGit returns the keys that we have applied, or that the SiteConfig operator has for us.
func labelsFromGit(cluster metav1.Object) (keys []string) {
	for _, entry := range cluster.GetManagedFields() {
		if entry.Manager == FieldManager || strings.HasPrefix(entry.Manager, "siteconfig") {
			keys = slices.AppendSeq(keys, maps.Keys(fieldsOf(&entry).at(pathLabels...).named()))
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == keyUnit || key == labelIncarnation })
}

// relabellingHarms names the policies that would prune the cluster, and those that Git extends to
// more clusters at once than it may, this one among them.
func (a *applier) relabellingHarms(ctx context.Context, cluster *Record, labels map[string]string) (harms []string, err error) {
	if maps.Equal(cluster.Labels, labels) {
		return nil, nil
	}
	view := newPolicyView(a.hub.Cache)
	policies, err := view.enforcing(ctx)
	if err != nil || len(policies) == 0 {
		return nil, err
	}
	f, err := a.hub.Cache.fleet(ctx)
	if err != nil {
		return nil, err
	}
	var reached impact
	for _, at := range policies {
		p, err := view.placingOf(ctx, at)
		if err != nil {
			return nil, err
		}
		switch had, has := p.enforcesOn(cluster, cluster.Labels, f.exclusive), p.enforcesOn(cluster, labels, f.exclusive); {
		case had && !has && p.policy.prunes:
			harms = append(harms,
				fmt.Sprintf("the change of its labels takes %s off the cluster, which would delete that policy's objects there", at))
		case has && !had:
			reached.add(at, cluster.Name)
			for i := 0; i < len(f.clusters) && len(reached.sites) <= a.MaxEnforced; i++ {
				c := f.clusters[i]
				gains := !p.enforcesOn(c, c.Labels, f.exclusive) && p.enforcesOn(c, a.futureLabels(c), f.exclusive)
				if gains && f.counts(c) && !f.ledgerOf(c.Name).Paused {
					reached.add(at, c.Name)
				}
			}
		}
	}
	if len(reached.sites) > a.MaxEnforced {
		harms = append(harms, fmt.Sprintf("the labels in Git would have %s always enforce on more than %d further installed sites at once",
			someOf(reached.policies), a.MaxEnforced))
	}
	return harms, nil
}

// enforcing returns the root policies that always enforce somewhere.
func (v *policyView) enforcing(ctx context.Context) (policies []contract.ObjectRef, err error) {
	for _, kind := range []contract.ObjectKind{kindPolicy, kindBinding} {
		records, err := v.cache.byIndex(ctx, kind, indexEnforcing, indexEnforcing)
		if err != nil && !isMissingAPI(err) {
			return nil, err
		}
		for _, record := range records {
			more, err := v.policiesOf(ctx, record.Ref())
			if err != nil {
				return nil, err
			}
			policies = append(policies, more...)
		}
	}
	slices.SortFunc(policies, byRef)
	return slices.Compact(policies), nil
}

func enforcingKey(r *Record) string {
	if r.alwaysEnforces && r.Labels[labelRootPolicy] == "" || r.overrides() {
		return indexEnforcing
	}
	return ""
}
