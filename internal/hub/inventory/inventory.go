// Package inventory finds what a unit has on the hub, and says in which order that can go and which namespaces must stay.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// List lists a unit's own objects live, in one namespace or in all. A kind that is not
// served has none.
func List(ctx context.Context, hub *kube.Client, id contract.UnitID, kinds []contract.ObjectKind, in string) ([]*kube.Record, error) {
	records, err := listEach(kinds, func(kind contract.ObjectKind) ([]*kube.Record, error) { return labelled(ctx, hub, id, kind, in) })
	var owned []*kube.Record
	seen := map[types.UID]bool{}
	for _, record := range records {
		// Two versions of one API list the same objects.
		if record.Owner == id && !seen[record.UID] && record.Namespace != contract.Namespace {
			seen[record.UID] = true
			owned = append(owned, record)
		}
	}
	return owned, err
}

// listEach returns the objects of all kinds that are served, by kind and name, or else none.
func listEach(kinds []contract.ObjectKind, list func(contract.ObjectKind) ([]*kube.Record, error)) ([]*kube.Record, error) {
	var lists errgroup.Group
	lists.SetLimit(kube.RequestsPerUnit)
	byKind := make([][]*kube.Record, len(kinds))
	for i, kind := range kinds {
		lists.Go(func() (err error) {
			byKind[i], err = list(kind)
			slices.SortFunc(byKind[i], kube.ByName)
			return kube.IgnoreMissingAPI(err)
		})
	}
	if err := lists.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(byKind...), nil
}

// labelled reads what may be a unit's objects of one kind. To list by label the hub reads every
// object of the kind, and a fleet has thousands. So a site's are looked for under its own name, and
// wherever else the cache shows one. Its enforcement comes and goes too fast for that.
func labelled(ctx context.Context, hub *kube.Client, id contract.UnitID, kind contract.ObjectKind, in string) ([]*kube.Record, error) {
	selector := kube.KeyUnit + "=" + kube.UnitLabel(id) + ",!" + kube.LabelRootPolicy
	if in != "" || id.Kind != contract.KindSite || slices.Contains(enforcementKinds, kind) {
		return hub.ListMetadata(ctx, kind, in, selector)
	}
	api, err := hub.APIs.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	cached, err := hub.Cache.Ours(ctx, kind, id)
	if err != nil {
		return hub.ListMetadata(ctx, kind, "", selector)
	}
	places := []string{id.Name}
	for _, record := range cached {
		places = kube.AppendNew(places, cmp.Or(record.Namespace, record.Name))
	}
	var records []*kube.Record
	for _, place := range places {
		options := metav1.ListOptions{LabelSelector: selector}
		if !api.Namespaced {
			options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, place).String()
		}
		found, err := hub.SelectMetadata(ctx, kind, place, options)
		if err != nil {
			return nil, err
		}
		records = append(records, found...)
	}
	return records, nil
}

// enforcementKinds are in the order in which they are withdrawn.
var enforcementKinds = []contract.ObjectKind{kube.Binding, kube.Placement, kube.PlacementRule}

// EnforcementName is the name of the binding and the placement by which a policy is enforced on a site.
func EnforcementName(site contract.UnitID) string {
	return kube.SafeName("ztpflow-enforce-"+site.Name, site.Name)
}

// EnforcementOf goes by name too, since Git may hold bindings of its own in a site's namespace.
func EnforcementOf(ctx context.Context, hub *kube.Client, site contract.UnitID) ([]*kube.Record, error) {
	records, err := List(ctx, hub, site, enforcementKinds, "")
	return slices.DeleteFunc(records, func(r *kube.Record) bool { return r.Name != EnforcementName(site) }), err
}

// OwnPlacements returns where a site may have enforcement of its own: what its ledger names, and what the cache shows.
// Only for a site with no ledger does it search the hub.
func OwnPlacements(ctx context.Context, hub *kube.Client, ledger *store.Ledger) (placements []contract.ObjectRef, err error) {
	var records []*kube.Record
	if ledger.Stored() {
		records, err = listEach(enforcementKinds, func(kind contract.ObjectKind) ([]*kube.Record, error) {
			return hub.Cache.Ours(ctx, kind, ledger.Unit)
		})
	} else {
		records, err = EnforcementOf(ctx, hub, ledger.Unit)
	}
	placements = append(placements, ledger.Enforced)
	for _, record := range records {
		if record.Kind != kube.Binding {
			placements = kube.AppendNew(placements, record.Ref())
		} else if record.Name == record.PlacementRef.Name {
			placements = kube.AppendNew(placements, record.BoundPlacement())
		}
	}
	return slices.DeleteFunc(placements, func(at contract.ObjectRef) bool { return at.Name != EnforcementName(ledger.Unit) }), err
}

// IdentityOf hashes the UIDs of some objects, so that a confirmation can name exactly those.
func IdentityOf(records []*kube.Record) string {
	if len(records) == 0 {
		return ""
	}
	var uids []string
	for _, record := range records {
		uids = append(uids, string(record.UID))
	}
	slices.Sort(uids)
	return kube.ShortHash(uids...)
}

// teardownOrder lists the steps that come before everything else of a unit, and its namespaces.
// The cluster is detached while it can still answer, and every host is gone before what it
// needs in order to go: its Secret, its InfraEnv, its NMStateConfig and its namespace.
var teardownOrder = [][]contract.ObjectKind{
	{kube.Binding},
	{kube.ManagedCluster, kube.AddonConfig},
	{kube.ClusterInstance},
	{kube.Host},
	{kube.FirmwareSettings},
	{kube.ClusterDeployment},
	// The first time it is only deleted. The SiteConfig operator lets go of it after all that it rendered.
	{kube.ClusterInstance},
}

// DetachSteps is how many of those steps are the Detaching phase.
const DetachSteps = 2

// StepOf returns the step of a teardown in which an object is deleted.
func StepOf(r *kube.Record) int {
	if r.Kind == kube.Namespace {
		return len(teardownOrder) + 1
	}
	for step, kinds := range teardownOrder {
		awaited := r.Kind == kube.ClusterInstance && r.DeletionTimestamp != nil && step < len(teardownOrder)-1
		if slices.Contains(kinds, r.Kind) && !awaited {
			return step
		}
	}
	return len(teardownOrder)
}

func InTeardownOrder(a, b *kube.Record) int { return StepOf(a) - StepOf(b) }

// Stray is a cluster, a host or a policy on the hub, which Git may or may not define.
type Stray struct {
	Object contract.ObjectRef
	// Unit is the site that it is part of or, for a policy, the unit that it would be reported as.
	Unit contract.UnitID
}

// Strays lists every ClusterDeployment and host, and the root policies that came from Git by way of any tool.
func Strays(ctx context.Context, hub *kube.Client) (strays []Stray, err error) {
	for _, kind := range []contract.ObjectKind{kube.ClusterDeployment, kube.Host, kube.Policy} {
		records, err := hub.ListMetadata(ctx, kind, "", "!"+kube.LabelRootPolicy)
		if kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
		for _, record := range records {
			if kind != kube.Policy {
				strays = append(strays, Stray{record.Ref(), contract.Site(record.Namespace)})
			} else if record.Tracked || record.Owner != (contract.UnitID{}) {
				strays = append(strays, Stray{record.Ref(), contract.PolicySet(record.Namespace, record.Name)})
			}
		}
	}
	return strays, nil
}

const OneDefinition = "define it in one place"

// DisputesWith returns the problems of a unit whose objects others define differently.
func DisputesWith(ctx context.Context, c *kube.Cache, id contract.UnitID) (problems []contract.Problem, err error) {
	records, err := c.Search(ctx, kube.Ledgers, kube.IndexDispute, id.String())
	for _, record := range records {
		for _, d := range record.Ledger.Disputes {
			if d.Owner == id {
				problems = append(problems, contract.Problem{Fix: OneDefinition, Cause: fmt.Sprintf(
					"%s is defined differently by %s of repository %s (%s:%d), which is not written",
					d.Object, record.Ledger.Unit, record.Ledger.Repo, d.File, d.Line)})
			}
		}
	}
	return contract.ListedProblems(problems), err
}
