package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (u *unit) checkAdopt(contract.Command) error {
	if u.Status.Removed {
		return fmt.Errorf("%s is gone from Git; put it back first", u.Status.Name)
	}
	return cmp.Or(u.checkEnrolled(), u.checkManaged(), u.checkUnpaused())
}

// adopt takes the unit's objects over from another tool. If managing them would change anything,
// the unit comes out paused: an adoption by itself changes nothing.
func (u *unit) adopt(ctx workflow.Context) error {
	if !u.Life.Adopting {
		return nil
	}
	adopted := wire.Adopted{Refusal: "its definition in Git cannot be read"}
	if u.Revision.Digest != "" && len(u.Revision.Problems) == 0 {
		var err error
		if adopted, err = work(ctx, u, "Adopt the objects", units.Adopt, wire.ApplyRequest{Owner: u.owner(), Revision: u.Revision}); err != nil {
			return err
		}
	}
	u.Life.Adopting = false
	if adopted.Refusal != "" {
		u.refuse(contract.CommandAdopt, errors.New(adopted.Refusal))
		u.noteOutcome(contract.CommandAdopt, "adopt was refused: "+adopted.Refusal)
		return nil
	}
	u.Status.TrackedBy, u.Status.Labels, u.Life.Waiting, u.Life.Watch.Needs = "", nil, nil, nil
	u.Due, u.Status.Busy, u.Life.Current = true, true, false
	outcome := fmt.Sprintf("adopted %d objects", adopted.Objects)
	if len(adopted.Pending) > 0 {
		u.Status.Paused, u.Status.Drift, u.Status.Drifted = true, adopted.Pending, len(adopted.Pending)
		outcome += ", and paused, since " + strings.Join(adopted.Pending, "; ")
	}
	u.noteOutcome(contract.CommandAdopt, outcome)
	return nil
}

// awaitAdoption holds a unit that another tool tracks, however far its cluster has come.
func (u *unit) awaitAdoption(ctx workflow.Context) error {
	if u.Status.TrackedBy == "" {
		return nil
	}
	// A fleet may be adopted over weeks, and nothing is amiss meanwhile.
	u.waitIn(contract.Blocked, "adoption", 0, strings.Join(u.Life.Waiting, "; "))
	return u.park(ctx)
}
