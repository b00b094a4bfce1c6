package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// acceptance holds for the content that the unit had rendered when it arrived, and for one apply.
type acceptance struct {
	wire.Acceptance
	Digest string `json:"digest"`
}

func (u *unit) checkAccept(c contract.Command) error {
	if err := cmp.Or(u.checkConfirmation(c), u.checkManaged(), u.checkUnpaused()); err != nil {
		return err
	}
	switch status := u.status(); {
	case len(status.Unaccepted) == 0:
		return fmt.Errorf("%s holds no change that waits to be accepted", status.Name)
	case u.Revision.Digest != u.Good.Digest:
		return fmt.Errorf("%s has a newer definition than the one that it holds; send this again once its status shows that", status.Name)
	case slices.Equal(slices.Compact(slices.Sorted(slices.Values(c.Replaces))), status.Replaces):
		return nil
	case len(status.Replaces) == 0:
		return fmt.Errorf("%s would install over no other site's machine; leave replaces out", status.Name)
	default:
		return fmt.Errorf("%s would install over a machine that was left running; name its last site in replaces (--replaces %s)",
			status.Name, strings.Join(status.Replaces, " --replaces "))
	}
}

func (u *unit) accept(contract.Command, string) {
	u.Life.Accepted = &acceptance{wire.Acceptance{Replaces: u.Status.Replaces, At: u.clock()}, u.Good.Digest}
	u.Due, u.Status.Busy, u.news = true, true, true
}
