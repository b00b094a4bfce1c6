// Package precache works out what a site shall pull ahead of an upgrade: from the request, the hub's policies and a PreCachingConfig.
package precache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// maxPlan bounds a plan, which a workflow's history holds.
const maxPlan = 32 << 10

var configKind = kube.NewKind("ran.openshift.io/v1alpha1", "PreCachingConfig")

// Planner plans pre-caches. Hub is asked only for what a request leaves to it.
type Planner struct {
	Hub *kube.Client
	// JobImage is for the requests that name none.
	JobImage string
}

// Site is a cluster that is to pre-cache.
type Site struct {
	Name     string
	Version  upgrade.ClusterVersion
	Machines int
}

// problem is an error that trying again cannot fix.
type problem struct{ error }

func problemf(format string, args ...any) error { return problem{fmt.Errorf(format, args...)} }

// Plan returns the job for one version of a request. That of its Via pulls only the release.
func (p Planner) Plan(ctx context.Context, site Site, request contract.UpgradeRequest, version string) (wire.PreCachePlan, error) {
	plan, err := p.plan(ctx, site, request, version)
	if _, final := errors.AsType[problem](err); final {
		return wire.PreCachePlan{Problem: contract.Clip(err.Error())}, nil
	}
	return plan, err
}

func (p Planner) plan(
	ctx context.Context, site Site, request contract.UpgradeRequest, version string,
) (plan wire.PreCachePlan, err error) {
	if site.Machines > 1 {
		return plan, problemf("the job fills one node, and the cluster has %d; upgrade it without a pre-cache", site.Machines)
	}
	wanted := *request.PreCache
	if wanted, err = p.withConfig(ctx, wanted); err != nil {
		return plan, err
	}
	named, err := p.readPolicies(ctx, site.Name, wanted.Policies)
	if err != nil {
		return plan, err
	}
	if version != "" {
		named.release = release{Version: version, Image: upgrade.Image(request, version)}
	}
	if plan.Release, err = named.release.resolve(ctx, site.Version); err != nil {
		return plan, err
	}
	if version == request.To {
		plan.Catalogs, plan.Operators = set(wanted.Catalogs, named.catalogs), set(wanted.Operators, named.operators)
		plan.Images = set(wanted.Images)
	}
	plan.Exclude, plan.SpaceGiB = set(wanted.Exclude), wanted.SpaceGiB()
	if plan.JobImage = cmp.Or(wanted.JobImage, p.JobImage); plan.JobImage == "" {
		if plan.JobImage, err = policy.PreCacheImage(ctx, p.Hub); err != nil {
			return plan, err
		}
	}
	return plan, check(plan)
}

// set returns the first list that has anything, in order and with no repeats.
func set(lists ...[]string) []string {
	for _, list := range lists {
		if len(list) > 0 {
			return slices.Compact(slices.Sorted(slices.Values(list)))
		}
	}
	return nil
}

// check holds what came from the hub to a request's rules, since it ends up in a privileged shell script.
func check(plan wire.PreCachePlan) error {
	values := contract.UpgradePreCache{Catalogs: plan.Catalogs, Operators: plan.Operators}
	if plan.Release != "" {
		values.Images = []string{plan.Release}
	}
	switch problems := values.Problems(); {
	case len(problems) > 0:
		return problemf("in the policies, %s", problems[0].Cause)
	case len(plan.Catalogs) > 0 && len(plan.Operators) == 0:
		return problemf("there is a catalog and no operator; add the policy with the Subscriptions, or name the operators")
	case plan.Release == "" && len(plan.Catalogs)+len(plan.Images) == 0:
		return problemf("the policies have no ClusterVersion with a desiredUpdate and no CatalogSource, so there is nothing to pull")
	case len(fmt.Sprint(plan)) > maxPlan:
		return problemf("the lists of what to pull take more than %d KiB", maxPlan>>10)
	default:
		return nil
	}
}

func (p Planner) withConfig(ctx context.Context, wanted contract.UpgradePreCache) (contract.UpgradePreCache, error) {
	if wanted.Config == "" {
		return wanted, nil
	}
	namespace, name, _ := strings.Cut(wanted.Config, "/")
	at := kube.Ref(configKind, namespace, name)
	object, err := p.Hub.Lookup(ctx, at)
	if object == nil {
		return wanted, cmp.Or(err, problemf("%s is neither beside the rollout nor on the hub", at))
	}
	var config struct {
		Spec rolloutfile.PreCachingSpec `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &config); err != nil {
		return wanted, problemf("%s cannot be read: %w", at, err)
	}
	wanted = config.Spec.Complete(wanted)
	if problems := wanted.Problems(); len(problems) > 0 {
		return wanted, problemf("in %s, %s", at, problems[0].Cause)
	}
	return wanted, nil
}
