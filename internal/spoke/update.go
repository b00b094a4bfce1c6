package spoke

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
)

// After a withdrawal, the version operator has this long to show that it has read it.
const (
	withdrawalPolls = 20
	withdrawalPause = 250 * time.Millisecond
)

type channelSpec struct {
	Channel string `json:"channel"`
}

type updateSpec struct {
	// DesiredUpdate is removed if it is nil.
	DesiredUpdate *updateRequest `json:"desiredUpdate"`
}

type updateRequest struct {
	upgrade.DesiredUpdate
	// Architecture is always null. A move to multi-arch leaves a value there, beside which the API refuses an image.
	Architecture *string `json:"architecture"`
}

// Ping returns why the cluster's API does not answer, or nil.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.clusterVersion(ctx)
	return err
}

// SetChannel chooses the cluster's update graph.
func (c *Client) SetChannel(ctx context.Context, channel string) error {
	return patch(ctx, c, versionPath, mergePatch[channelSpec]{Spec: channelSpec{channel}})
}

// RequestUpdate asks for one version of a request, unless the cluster has started on it. It runs
// preflight again on what it reads, since a retry can come long after the first check.
func (c *Client) RequestUpdate(ctx context.Context, request contract.UpgradeRequest, target string) error {
	s, err := c.snapshot(ctx, target)
	cv := s.ClusterVersion
	if err != nil || cv.Started(target) {
		return err
	}
	if obstacles := upgrade.Obstacles(upgrade.Preflight(s, request, target)); len(obstacles) > 0 {
		return fmt.Errorf("preflight no longer passes: %s", strings.Join(obstacles, "; "))
	}
	release := upgrade.Release{Version: target, Image: cmp.Or(upgrade.Image(request, target), cv.ImageOf(target))}
	want := updateRequest{DesiredUpdate: upgrade.DesiredUpdate{Release: release, Force: request.Force}}
	if err := c.acknowledge(ctx, s, request.Acknowledge); err != nil {
		return err
	}
	if len(request.Acknowledge) > 0 {
		cv.Metadata.ResourceVersion = "" // The acknowledgement itself changes the status.
	}
	return c.setDesiredUpdate(ctx, cv, &want)
}

func (c *Client) acknowledge(ctx context.Context, s upgrade.Snapshot, asked []string) error {
	acks := map[string]string{}
	for _, key := range s.OpenGates() {
		if slices.Contains(asked, key) {
			acks[key] = "true"
		}
	}
	if len(acks) == 0 {
		return nil
	}
	return patch(ctx, c, adminAcksPath, mergePatch[*struct{}]{Data: acks})
}

func (c *Client) setDesiredUpdate(ctx context.Context, cv upgrade.ClusterVersion, want *updateRequest) error {
	return patch(ctx, c, versionPath, mergePatch[*updateSpec]{
		Metadata: patchMetadata{ResourceVersion: cv.Metadata.ResourceVersion},
		Spec:     &updateSpec{want},
	})
}

// Withdraw takes back the request for a version, and reports whether that came too late.
// Another's request is left alone.
func (c *Client) Withdraw(ctx context.Context, target string) (started bool, err error) {
	cv, err := c.clusterVersion(ctx)
	if err != nil || cv.Started(target) || cv.Spec.DesiredUpdate.Version != target {
		return cv.Started(target), err
	}
	if err := c.setDesiredUpdate(ctx, cv, nil); err != nil {
		return false, err
	}
	// The version operator may have been loading the release, and start all the same.
	for range withdrawalPolls {
		if cv, err = c.clusterVersion(ctx); err != nil || cv.Status.ObservedGeneration >= cv.Metadata.Generation {
			break
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(withdrawalPause):
		}
	}
	return cv.Started(target), err
}

// HoldPools pauses every pool that the control plane does not wait for. One that someone else has paused stays theirs.
func (c *Client) HoldPools(ctx context.Context, upgradeID string) error {
	return c.pausePools(ctx, &upgradeID, func(p upgrade.Pool) bool { return !p.Required() && !p.Spec.Paused })
}

// ReleasePools unpauses every pool that an upgrade has paused.
func (c *Client) ReleasePools(ctx context.Context) error {
	return c.pausePools(ctx, nil, upgrade.Pool.Held)
}

// pausePools pauses the pools that match for a holder, or unpauses them if it is nil.
func (c *Client) pausePools(ctx context.Context, holder *string, match func(upgrade.Pool) bool) error {
	type spec struct {
		Paused bool `json:"paused"`
	}
	listed, err := list[upgrade.Pool](ctx, c, pools.path("", ""))
	for _, p := range listed {
		if match(p) {
			err = cmp.Or(err, patch(ctx, c, pools.path("", p.Metadata.Name), mergePatch[*spec]{
				Metadata: patchMetadata{Annotations: map[string]*string{upgrade.PausedByAnnotation: holder}},
				Spec:     &spec{Paused: holder != nil},
			}))
		}
	}
	return err
}
