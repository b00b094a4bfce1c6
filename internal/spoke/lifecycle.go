package spoke

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// annotatedBy lists the annotations that the last request set. They would outlast it, and could switch off the next one's rollback.
const annotatedBy = "ztpflow.io/annotations"

var (
	imageBasedUpgrades = resource{"/apis/lca.openshift.io/v1", "imagebasedupgrades"}
	agentPath          = imageBasedUpgrades.path("", "upgrade")
)

// ReadImageBased is Read for an image-based upgrade.
func (c *Client) ReadImageBased(ctx context.Context, q wire.Query, hub upgrade.HubSnapshot) (wire.Reading, error) {
	s := upgrade.ImageSnapshot{Hub: hub, Now: time.Now()}
	var err error
	// The agent comes first: once it says Completed, no older word of the operators may count.
	if s.Agent, err = c.agent(ctx); err != nil {
		return wire.Reading{}, err
	}
	if s.Snapshot, err = c.platform(ctx); err != nil {
		return wire.Reading{}, err
	}
	if q.Checks && !q.Request.Action.Follows() {
		if err := c.readContent(ctx, *q.Request.Seed, &s); err != nil {
			return wire.Reading{}, err
		}
	}
	return c.complete(ctx, q, s.Snapshot, upgrade.ReadImageBased(s, q))
}

func (c *Client) agent(ctx context.Context) (*upgrade.ImageBasedUpgrade, error) {
	agent, err := get[upgrade.ImageBasedUpgrade](ctx, c, agentPath)
	switch {
	case errors.Is(err, errNotServed):
		return nil, nil
	case errors.Is(err, errNotFound):
		return &agent, nil
	default:
		return &agent, err
	}
}

// stageSpec has the seed only for Prep.
type stageSpec struct {
	Stage string `json:"stage"`
	*upgrade.SeedSpec
}

// Transit asks the Lifecycle Agent for a stage, unless it is elsewhere than where that starts. So it can be
// repeated. before, which may be nil, runs once it is known that the agent will be asked. It returns where the agent was.
func (c *Client) Transit(
	ctx context.Context, r contract.UpgradeRequest, t upgrade.Transition, before func() error,
) (wire.Lifecycle, error) {
	agent, err := c.agent(ctx)
	if err != nil {
		return wire.Lifecycle{}, err
	}
	version, err := c.clusterVersion(ctx)
	if err != nil {
		return wire.Lifecycle{}, err
	}
	was := upgrade.JudgeLifecycle(agent, version, r)
	switch {
	case was.State == wire.LifecycleAbsent || was.State == wire.LifecycleStarting:
		return was, errors.New(was.Message)
	case !t.Applies(was):
		return was, nil
	case !t.Allowed(was):
		return was, fmt.Errorf("the Lifecycle Agent does not offer the stage %s yet", t.Stage)
	}
	if before != nil {
		if err := before(); err != nil {
			return was, err
		}
	}
	change := mergePatch[*stageSpec]{Spec: &stageSpec{Stage: t.Stage}}
	change.Metadata.ResourceVersion = agent.Metadata.ResourceVersion
	switch {
	case t.Stage == upgrade.StagePrep:
		change.Spec.SeedSpec = new(upgrade.SpecOf(r))
		fallthrough
	case t.Stage == upgrade.StageUpgrade:
		change.Metadata.Annotations = annotate(agent.Metadata.Annotations, r.Seed.Annotations)
	case was.State == wire.LifecycleCleanupFailed:
		change.Metadata.Annotations = map[string]*string{upgrade.CleanupAnnotation: new("")}
	}
	return was, patch(ctx, c, agentPath, change)
}

// annotate returns the patch that replaces the last request's annotations by the wanted ones.
func annotate(present, wanted map[string]string) map[string]*string {
	changes := map[string]*string{}
	if last, set := present[annotatedBy]; set {
		for _, key := range append(strings.Fields(last), annotatedBy) {
			changes[key] = nil
		}
	}
	for key, value := range wanted {
		changes[key] = &value
	}
	if len(wanted) > 0 {
		changes[annotatedBy] = new(strings.Join(slices.Sorted(maps.Keys(wanted)), " "))
	}
	return changes
}
