package activities

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/pivot"
	"github.com/ztpflow/ztpflow/internal/precache"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// A wait reads its cluster often just after a change, when the next is likely, and then ever less.
const (
	upgradeQuickestPoll = 250 * time.Millisecond
	upgradeSlowestPoll  = 10 * time.Second
	// upgradeConfirmAfter separates two readings: the first answers after an outage can be stale.
	upgradeConfirmAfter = time.Second
	// upgradeRewordAfter is how long new wording alone is kept out of the workflow's history.
	upgradeRewordAfter = 2 * time.Minute
	// upgradeCheckTimeout leaves time to answer the API's caller.
	upgradeCheckTimeout = 20 * time.Second
	upgradeMaxDiagnoses = 3
)

// Upgrades holds the activities of an upgrade.
type Upgrades struct {
	// Dial is that of a spoke.Dialer.
	Dial func(ctx context.Context, site string) (*spoke.Client, error)
	// Check, if set, can forbid a change that takes an upgrade forward.
	Check func(context.Context, wire.UpgradeChange) error
	// Frozen, if set, says which freeze holds a site now, or "".
	Frozen    func(ctx context.Context, site string, live bool) (string, error)
	Pivot     PivotHub
	PreCaches precache.Planner
	Log       *zap.Logger
}

// NewUpgrades returns the activities that reach a site as the environment says.
func NewUpgrades(e *Environment) *Upgrades {
	dialer := spoke.Dialer{Hub: e.Hub, Proxy: e.ClusterProxy}
	return &Upgrades{
		Dial: dialer.Dial, Check: e.checkUpgrade, Frozen: e.frozen, Pivot: pivot.Hub{Client: e.Hub}, Log: e.Log,
		PreCaches: precache.Planner{Hub: e.Hub, JobImage: e.PreCacheImage},
	}
}

func (u *Upgrades) connect(ctx context.Context, site string) (*spoke.Client, error) {
	return u.Dial(ctx, site)
}

// UpgradeWatch returns the first reading that differs from the known one. A cluster that cannot
// be read is a reading too, and never an error.
func (u *Upgrades) UpgradeWatch(ctx context.Context, q wire.Query) (wire.Reading, error) {
	defer keepAlive(ctx)()
	reader := upgradeReader{Upgrades: u}
	defer reader.close()
	var delay time.Duration
	if q.Confirm {
		delay = upgradeConfirmAfter
	} else if q.Known.Stage != "" {
		delay = upgradeQuickestPoll
	}
	for began := time.Now(); ; delay = min(max(time.Since(began)/4, upgradeQuickestPoll), upgradeSlowestPoll) {
		if err := pause(ctx, nil, delay); err != nil {
			return wire.Reading{}, err
		}
		reading, err := reader.read(ctx, q)
		if ctx.Err() != nil {
			return wire.Reading{}, ctx.Err()
		} else if err != nil {
			reading = upgrade.Unreadable(err)
		}
		if reading.Fingerprint.Stage != q.Known.Stage || reading.Fingerprint != q.Known && time.Since(began) >= upgradeRewordAfter {
			return reading, nil
		}
	}
}

// upgradeReader keeps its connection until a read fails, and then dials anew.
type upgradeReader struct {
	*Upgrades
	client *spoke.Client
}

func (r *upgradeReader) read(ctx context.Context, q wire.Query) (reading wire.Reading, err error) {
	if r.client == nil {
		if r.client, err = r.connect(ctx, q.Site); err != nil {
			return reading, err
		}
	}
	if reading, err = r.readFrom(ctx, r.client, q); err != nil {
		r.close()
		return reading, err
	}
	err = r.findFreeze(ctx, q, &reading)
	return reading, err
}

func (r *upgradeReader) close() {
	if r.client != nil {
		r.client.Close()
		r.client = nil
	}
}

// UpgradeCheck reads a cluster once, and diagnoses the operators that its update is at.
func (u *Upgrades) UpgradeCheck(ctx context.Context, check contract.UpgradeCheckRequest) (contract.UpgradeReport, error) {
	ctx, cancel := context.WithTimeout(ctx, upgradeCheckTimeout)
	defer cancel()
	reader := upgradeReader{Upgrades: u}
	defer reader.close()
	reading, err := reader.read(ctx, wire.Query{Site: check.Site, Request: check.Request, Checks: true})
	if err != nil {
		reading = upgrade.Unreadable(err)
	}
	if reading.Unreachable != "" {
		return reading.Report, refusal("cannot read the cluster " + check.Site + ": " + reading.Unreachable)
	}
	var causes []string
	for _, o := range reading.Report.Operators {
		if o.Role == contract.UpgradeRoleCause && reading.Started() {
			causes = append(causes, o.Name)
		}
	}
	reading.Report.Diagnoses = upgradeDiagnoses(ctx, reader.client, causes)
	return reading.Report, nil
}

// UpgradeDiagnose looks in the pod logs of stalled operators. Only the findings come back.
func (u *Upgrades) UpgradeDiagnose(ctx context.Context, suspects wire.UpgradeSuspects) ([]contract.UpgradeDiagnosis, error) {
	defer keepAlive(ctx)()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	client, err := u.connect(ctx, suspects.Site)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return upgradeDiagnoses(ctx, client, suspects.Operators), nil
}

func upgradeDiagnoses(ctx context.Context, client *spoke.Client, operators []string) (diagnoses []contract.UpgradeDiagnosis) {
	for _, operator := range operators[:min(len(operators), upgradeMaxDiagnoses)] {
		diagnoses = append(diagnoses, client.Diagnose(ctx, operator))
	}
	return diagnoses
}

// change makes one change to a cluster. Every change can be repeated.
func (u *Upgrades) change(ctx context.Context, c wire.UpgradeChange, what string, do func(*spoke.Client) error) error {
	client, err := u.connect(ctx, c.Site)
	if err != nil {
		return err
	}
	defer client.Close()
	if err := do(client); err != nil {
		return err
	}
	u.Log.Info(what, zap.String("site", c.Site), zap.String("upgrade", c.ID), zap.String("target", c.Target))
	return nil
}

// advance is change for all but those that take something back.
func (u *Upgrades) advance(ctx context.Context, c wire.UpgradeChange, what string, do func(*spoke.Client) error) error {
	if u.Check != nil {
		if err := u.Check(ctx, c); err != nil {
			return err
		}
	}
	return u.change(ctx, c, what, do)
}

// UpgradeSetChannel sets the request's update channel.
func (u *Upgrades) UpgradeSetChannel(ctx context.Context, c wire.UpgradeChange) error {
	return u.advance(ctx, c, "update channel set", func(s *spoke.Client) error { return s.SetChannel(ctx, c.Request.Channel) })
}

// UpgradeHoldPools pauses every pool but master.
func (u *Upgrades) UpgradeHoldPools(ctx context.Context, c wire.UpgradeChange) error {
	return u.advance(ctx, c, "pools paused", func(s *spoke.Client) error { return s.HoldPools(ctx, c.ID) })
}

// UpgradeReleasePools unpauses the pools that an upgrade paused.
func (u *Upgrades) UpgradeReleasePools(ctx context.Context, c wire.UpgradeChange) error {
	return u.change(ctx, c, "pools unpaused", func(s *spoke.Client) error { return s.ReleasePools(ctx) })
}

// UpgradeRequestUpdate asks the cluster for the target version.
func (u *Upgrades) UpgradeRequestUpdate(ctx context.Context, c wire.UpgradeChange) error {
	return u.advance(ctx, c, "update requested", func(s *spoke.Client) error { return s.RequestUpdate(ctx, c.Request, c.Target) })
}

// UpgradeWithdraw takes the request back, and reports whether the cluster had started on it.
func (u *Upgrades) UpgradeWithdraw(ctx context.Context, c wire.UpgradeChange) (started bool, err error) {
	err = u.change(ctx, c, "withdrawal of the update tried", func(s *spoke.Client) (err error) {
		started, err = s.Withdraw(ctx, c.Target)
		return err
	})
	return started, err
}

// UpgradeSubscribe moves a Subscription to its channel.
func (u *Upgrades) UpgradeSubscribe(ctx context.Context, c wire.UpgradeChange) error {
	return u.advance(ctx, c, "subscription channel set", func(s *spoke.Client) error { return s.Subscribe(ctx, *c.Subscription) })
}

// UpgradeApprove approves a Subscription's plan, if it leads towards the expected CSV.
func (u *Upgrades) UpgradeApprove(ctx context.Context, c wire.UpgradeChange) (plan string, err error) {
	err = u.advance(ctx, c, "install plan reviewed", func(s *spoke.Client) (err error) {
		plan, err = s.ApproveTowards(ctx, *c.Subscription)
		return err
	})
	return plan, err
}
