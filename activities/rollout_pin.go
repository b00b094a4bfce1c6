package activities

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// namedPolicies are a rollout's policies as they are now.
type namedPolicies struct {
	pin contract.Pin
	// heads has the catalog of each repository.
	heads map[string]*catalog.Catalog
}

// readPolicies prefers Git, as a site does: the hub may not have caught up with it.
func (e *Environment) readPolicies(ctx context.Context, names []string) (namedPolicies, error) {
	now := namedPolicies{heads: map[string]*catalog.Catalog{}}
	if len(names) == 0 {
		return now, nil
	}
	for _, repo := range slices.Sorted(maps.Keys(e.Repos)) {
		commit, err := LastHead(e.Temporal, e.Self, repo)(ctx)
		if err == nil && commit != "" {
			now.heads[repo], err = e.Repos[repo].Catalog(ctx, commit)
		}
		if err != nil {
			return now, err
		}
		if commit == "" {
			continue
		}
		for _, object := range now.heads[repo].BoundPolicies(policy.Named(names)) {
			if pinned := policy.PinOf(object.Unstructured); now.pin.Of(pinned.Policy).Content == "" {
				pinned.Repo, pinned.Commit = repo, commit
				now.pin = append(now.pin, pinned)
			}
		}
	}
	others, err := policy.PinsOnHub(ctx, e.Hub, names, now.pin)
	now.pin = append(now.pin, others...)
	slices.SortFunc(now.pin, func(a, b contract.PinnedPolicy) int { return cmp.Compare(a.Policy, b.Policy) })
	return now, err
}

// pinNow is shared by the sites of a rollout, unless it must be live.
func (e *Environment) pinNow(ctx context.Context, names []string, live bool) (contract.Pin, error) {
	read := func(ctx context.Context) (contract.Pin, error) {
		now, err := e.readPolicies(ctx, names)
		return now.pin, err
	}
	if live {
		return read(ctx)
	}
	return e.pins.Get(ctx, strings.Join(names, " "), policyInterval, read)
}

var askPolicies = newQuestion("policies", answerTime, (*Environment).policiesOnHub)

type policiesQuery struct {
	Names []string `json:"names"`
	// Strict asks the hub itself about the names that match nothing, and fails while its watch is behind.
	Strict bool `json:"strict,omitempty"`
}

type hubPolicies struct {
	Pin     contract.Pin `json:"pin,omitempty"`
	Unknown []string     `json:"unknown,omitempty"`
}

func (e *Environment) policiesOnHub(ctx context.Context, q policiesQuery) (found hubPolicies, err error) {
	if found.Pin, err = e.pinNow(ctx, q.Names, true); err != nil || !q.Strict {
		return found, err
	}
	if len(found.Pin) > contract.MaxPinnedPolicies {
		return hubPolicies{}, tooManyPolicies(found.Pin)
	}
	unmatched := rollout.Unmatched(q.Names, found.Pin)
	if found.Unknown, err = policy.Unknown(ctx, e.Hub, unmatched); err == nil && len(found.Unknown) < len(unmatched) {
		behind := slices.DeleteFunc(unmatched, func(name string) bool { return slices.Contains(found.Unknown, name) })
		err = fmt.Errorf("the watch of the hub does not show policy %s yet", behind[0])
	}
	return found, err
}

func tooManyPolicies(pin contract.Pin) error {
	return refusal(fmt.Sprintf("the names match %d policies, and a rollout takes %d; split it", len(pin), contract.MaxPinnedPolicies))
}

// CheckPolicies says how a rollout's policies differ from their pin.
func (r *Rollouts) CheckPolicies(ctx context.Context, check wire.PinCheck) (wire.PinChange, error) {
	defer keepAlive(ctx)()
	hubs := r.Hubs.among(check.Hubs...)
	if len(check.Hubs) == 0 {
		hubs = r.Hubs.among(r.Hubs.first().Name)
	}
	replies, err := answered(askPolicies.AskEach(ctx, r.Hubs, hubs, policiesQuery{Names: check.Names}), silence{})
	now := map[string]contract.Pin{}
	for _, reply := range replies {
		now[reply.Hub.Name] = reply.Answer.Pin
	}
	return rollout.ChangeOf(check, now), err
}

// tellRollouts only makes a waiting rollout's status true sooner. Each checks its pin before it starts a site, and at each audit.
func (e *Environment) tellRollouts(ctx context.Context, signal string) {
	err := visibility.List(ctx, e.Temporal, visibility.RunningOfType(contract.WorkflowRollout), func(run visibility.Run) error {
		return e.signalIfRunning(ctx, run.GetExecution().GetWorkflowId(), signal, nil)
	})
	if err != nil {
		e.Log.Warn("cannot tell the rollouts of a change", zap.String("signal", signal), zap.Error(err))
	}
}

// shortfall foresees which policies will not be placed on a site. In doubt they will be, and the site then finds out.
func (e *Environment) shortfall(
	ctx context.Context, site rollout.Site, steps contract.OperationSteps, now namedPolicies,
) (rollout.Shortfall, error) {
	if site.Skip != "" {
		return rollout.Shortfall{Skip: site.Skip, Finding: "it would be skipped, among the sites that " + site.Skip}, nil
	}
	if len(steps.Policies) == 0 {
		return rollout.Shortfall{}, nil
	}
	record, err := e.Hub.Cache.Get(ctx, kube.ClusterRef(site.Name))
	if record == nil {
		return rollout.Shortfall{}, err
	}
	cluster, placed := placement.Cluster{Name: site.Name}, contract.Pin{}
	cluster.Labels, cluster.Claims = rollout.Foresee(site.Steps(steps), record.Labels, now.labelsInGit(site.Name), record.Claims())
	for _, head := range now.heads {
		if head.UsesClusterSets() {
			relabelled := *record
			relabelled.Labels = cluster.Labels
			if cluster.Sets.Bound, cluster.Sets.Selected, err = policy.ClusterSets(ctx, e.Hub.Cache, &relabelled); err != nil {
				return rollout.Shortfall{}, err
			}
		}
		candidates, unknown := head.CandidatesFor(cluster)
		if len(contract.Errors(unknown)) > 0 {
			return rollout.Shortfall{}, nil
		}
		for _, c := range candidates {
			if c.Chance >= placement.HubDecides {
				placed = append(placed, contract.PinnedPolicy{Policy: c.Object.GetNamespace() + "/" + c.Object.GetName()})
			}
		}
	}
	for _, pinned := range now.pin {
		may, is, err := policy.Placing(ctx, e.Hub.Cache, pinned, record, cluster.Labels)
		if err != nil {
			return rollout.Shortfall{}, err
		}
		if may && (is || pinned.Repo == "") {
			placed = append(placed, pinned)
		}
	}
	return rollout.ShortfallOf(steps, rollout.Unmatched(steps.Policies, placed)), nil
}

func (p namedPolicies) labelsInGit(site string) map[string]string {
	for _, head := range p.heads {
		if unit, defined := head.Unit(contract.Site(site)); defined {
			return unit.ClusterLabels(nil)
		}
	}
	return nil
}
