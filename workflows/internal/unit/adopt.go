package unit

import (
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Adopt takes the unit's objects over from another tool. If managing them would change anything,
// the unit comes out paused: an adoption by itself changes nothing.
func (u *Unit) Adopt(ctx workflow.Context) (err error) {
	d := &u.Desired
	adopted := wire.Adopted{Refusal: "its definition in Git cannot be read"}
	if d.Revision.Digest != "" && len(d.Revision.Problems) == 0 {
		request := wire.ApplyRequest{Owner: u.Owner(), Revision: d.Revision}
		if adopted, err = Work(ctx, u, "Adopt the objects", flow.Units.Adopt, request); err != nil {
			return err
		}
	}
	if delete(d.Requests, contract.CommandAdopt); adopted.Refusal != "" {
		u.Inbox.Refuse(contract.CommandAdopt, errors.New(adopted.Refusal))
		u.NoteOutcome(contract.CommandAdopt, "adopt was refused: "+adopted.Refusal)
		return nil
	}
	u.TakeAdoption(adopted)
	outcome := fmt.Sprintf("adopted %d objects", adopted.Objects)
	if len(adopted.Pending) > 0 {
		outcome += ", and paused, since " + strings.Join(adopted.Pending, "; ")
	}
	u.NoteOutcome(contract.CommandAdopt, outcome)
	return nil
}

// AwaitAdoption holds a unit that another tool tracks, however far its cluster has come. It never
// stalls, since a fleet may be adopted over weeks.
func (u *Unit) AwaitAdoption(ctx workflow.Context) error {
	detail := strings.Join(u.Observed.Applied.Waiting, "; ")
	u.EnterWait(Waiting{Phase: contract.Blocked, For: "adoption"}, contract.ReasonAwaitingAdoption, "detail", detail)
	return u.Park(ctx)
}
