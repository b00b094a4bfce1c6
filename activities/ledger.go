package activities

import (
	"context"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// Units are the activities of sites, policy sets and resources.
type Units struct{ *Environment }

// Claim is a unit as its workflow knows it.
type Claim struct {
	hub.Owner
	Repo string `json:"repo"`
}

// Enrolment is what outlives a unit's workflow.
type Enrolment struct {
	*hub.Ledger
	// Upgrade is the id of an upgrade that an earlier workflow of the site started, and that still runs.
	Upgrade string `json:"upgrade,omitempty"`
}

// Enrol reads the unit's ledger on the hub, and starts one for a new unit.
func (u *Units) Enrol(ctx context.Context, claim Claim) (Enrolment, error) {
	ledger, err := u.Hub.Enrol(ctx, claim.Owner, claim.Repo)
	if err != nil || claim.Unit.Kind != contract.KindSite || ledger.IsNew() || ledger.Tombstone != nil {
		return Enrolment{Ledger: ledger}, err
	}
	// A workflow that was terminated or lost may have left a policy enforced.
	if err := u.Hub.Withdraw(ctx, claim.Unit); err != nil {
		return Enrolment{}, err
	}
	upgrade, err := u.runningUpgrade(ctx, claim.Unit.Name)
	return Enrolment{ledger, upgrade}, err
}

func (u *Units) runningUpgrade(ctx context.Context, site string) (id string, err error) {
	workflowID := contract.UpgradeWorkflowID(site)
	described, err := u.Temporal.DescribeWorkflowExecution(ctx, workflowID, "")
	if visibility.IsNotFound(err) || err == nil && described.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return "", nil
	} else if err != nil {
		return "", err
	}
	status, err := query[contract.UpgradeStatus](ctx, u.Environment, workflowID)
	if err != nil || status.Phase.Ended() {
		return "", err
	}
	return status.ID, nil
}

// Burial is a confirmed deprovision of a unit.
type Burial struct {
	Claim
	Confirmation contract.Confirmation `json:"confirmation"`
}

// Entomb writes the tombstone, after which nothing of the unit is applied.
func (u *Units) Entomb(ctx context.Context, burial Burial) (*hub.Ledger, error) {
	defer keepAlive(ctx)()
	return u.Hub.Entomb(ctx, burial.Unit, burial.Repo, burial.Confirmation)
}

// Revive lifts the tombstone, and starts the unit's next incarnation.
func (u *Units) Revive(ctx context.Context, claim Claim) (*hub.Ledger, error) {
	defer keepAlive(ctx)()
	return u.Hub.Revive(ctx, claim.Owner, claim.Repo)
}

// Forget removes the ledger of a unit that has nothing on the hub, and reports whether it did.
func (u *Units) Forget(ctx context.Context, claim Claim) (bool, error) {
	defer keepAlive(ctx)()
	u.Watcher.Drop(claim.Unit)
	forgotten, err := u.Hub.Forget(ctx, claim.Owner)
	return forgotten, sorted(err)
}
