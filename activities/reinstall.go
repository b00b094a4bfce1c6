package activities

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// checkReinstall refuses a reinstall that could delete the site and not create it again. It passes one that has begun.
func (u *Units) checkReinstall(ctx context.Context, request wire.TombstoneRequest) error {
	if request.Confirmation.Mode != contract.ModeReinstall {
		return nil
	}
	ledger, err := store.ReadLedger(ctx, u.Hub, request.Unit)
	if err != nil || ledger.Tombstone != nil || ledger.Stored() && ledger.Incarnation != request.Confirmation.Incarnation {
		return err
	}
	request.Version = cmp.Or(request.Version, ledger.LastVersion)
	obstacles, err := u.obstaclesToReinstall(ctx, request)
	if err == nil && len(obstacles) > 0 {
		return refusal("nothing was deleted, since the site could not be installed again: " + strings.Join(obstacles, "; "))
	}
	return err
}

func (u *Units) obstaclesToReinstall(ctx context.Context, request wire.TombstoneRequest) ([]string, error) {
	repo, err := u.repo(request.Revision.Repo)
	if err != nil {
		return nil, err
	}
	unit, err := repo.Resolve(ctx, request.Unit, request.Revision)
	if unit == nil {
		return []string{"its definition is no longer in Git"}, err
	}
	rendered, byOperator, err := ingit.RenderAnew(ctx, unit, u.Hub)
	if err != nil {
		return nil, err
	} else if len(rendered.Problems) > 0 {
		return []string{rendered.Problems[0].String()}, nil
	}
	objects := slices.Concat(rendered.Objects, byOperator)
	return apply.ObstaclesToReinstall(ctx, u.Hub, apply.Request{
		Owner: request.Owner, Objects: objects, Renderer: rendered.Renderer,
		LastVersion: request.Version, DowngradeTo: request.Confirmation.DowngradeTo,
	})
}
