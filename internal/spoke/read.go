package spoke

import (
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var (
	versionPath    = clusterVersions.path("", "version")
	adminGatesPath = configMaps.path("openshift-config-managed", "admin-gates")
	adminAcksPath  = configMaps.path("openshift-config", "admin-acks")
)

// Read answers a query. Any part that cannot be read makes the whole unknown.
func (c *Client) Read(ctx context.Context, q wire.Query) (wire.Reading, error) {
	s, err := c.snapshot(ctx, q.Target)
	if err != nil {
		return wire.Reading{}, err
	}
	return c.complete(ctx, q, s, upgrade.Read(s, q))
}

// complete adds the gates and the OLM operator that a query asks for, and seals the reading.
func (c *Client) complete(ctx context.Context, q wire.Query, s upgrade.Snapshot, reading wire.Reading) (_ wire.Reading, err error) {
	if q.Gates {
		if reading.ClosedGates, err = c.closedGates(ctx, s, q.Request.Gates); err != nil {
			return wire.Reading{}, err
		}
	}
	if q.Subscription != nil {
		olm, err := c.olmSnapshot(ctx, *q.Subscription)
		if err != nil {
			return wire.Reading{}, err
		}
		reading.Subscription = upgrade.JudgeSubscription(olm, *q.Subscription)
	}
	if q.PreCache != (wire.PreCacheRef{}) {
		if reading.PreCache, err = c.readPreCache(ctx, s.ClusterVersion, q.PreCache); err != nil {
			return wire.Reading{}, err
		}
	}
	return upgrade.Seal(reading), nil
}

// platform reads the pools last: they look finished until machine-config renders for them, so they
// must be no older than the operators and the history that say it has.
func (c *Client) platform(ctx context.Context) (s upgrade.Snapshot, err error) {
	if s.ClusterVersion, err = c.clusterVersion(ctx); err != nil {
		return s, err
	}
	if s.Operators, err = list[upgrade.Operator](ctx, c, clusterOperators.path("", "")); err != nil {
		return s, err
	}
	s.Pools, err = list[upgrade.Pool](ctx, c, pools.path("", ""))
	return s, err
}

func (c *Client) snapshot(ctx context.Context, target string) (s upgrade.Snapshot, err error) {
	if s, err = c.platform(ctx); err != nil || s.ClusterVersion.Started(target) {
		return s, err
	}
	if s.AdminGates, err = c.configMap(ctx, adminGatesPath); err != nil {
		return s, err
	}
	s.AdminAcks, err = c.configMap(ctx, adminAcksPath)
	return s, err
}

func (c *Client) clusterVersion(ctx context.Context) (upgrade.ClusterVersion, error) {
	cv, err := get[upgrade.ClusterVersion](ctx, c, versionPath)
	if err == nil && len(cv.Status.History) == 0 {
		err = errors.New("the ClusterVersion has no history yet")
	}
	return cv, err
}

func (c *Client) configMap(ctx context.Context, path string) (map[string]string, error) {
	object, err := find[struct{ Data map[string]string }](ctx, c, path)
	if object == nil {
		return nil, err
	}
	return object.Data, nil
}

func (c *Client) closedGates(ctx context.Context, s upgrade.Snapshot, gates []contract.UpgradeGate) ([]wire.ClosedGate, error) {
	var closed []wire.ClosedGate
	d := newDiscovery(c)
	for _, gate := range gates {
		why := ""
		if gate.API == "" {
			why = s.ConditionGate(gate)
		} else if found, err := d.lookUp(ctx, upgrade.ParseAPI(gate.API)); err != nil {
			return nil, err
		} else if !found.served {
			why = errNotServed.Error()
		}
		if why != "" {
			closed = append(closed, wire.ClosedGate{Name: gate.String(), Message: why})
		}
	}
	return closed, nil
}
