package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// readVersion notes the version of the site's image set in Git, or why it cannot be told.
func (s siteApplier) readVersion(ctx context.Context) error {
	name := install.ImageSetOf(s.Objects)
	if name == "" {
		return nil
	}
	at := kube.Ref(kube.ImageSet, "", name)
	imageSet, err := s.current(ctx, at)
	if kube.IgnoreMissingAPI(err) != nil {
		return err
	}
	release, err := install.ReleaseOf(name, imageSet)
	if s.VersionInGit = release.Version; err != nil && !s.pretended(at) {
		s.noVersion = &unknownVersion{why: err, need: wire.Need{Object: at}}
		if imageSet != nil {
			s.noVersion.need.Version = imageSet.GetResourceVersion()
		}
	}
	return nil
}

// unknownVersion is an image set whose version cannot be told.
type unknownVersion struct {
	why  error
	need wire.Need
}

var pathImageSet = []string{"spec", "imageSetRef"}

// keepImageSetRef leaves an install object with the image set that it has, where the hub would refuse another.
func (a *applier) keepImageSetRef(p pair) {
	isFrozen := func(f frozenField) bool { return slices.Equal(f.path, pathImageSet) }
	want, have := kube.ValueAt(p.desired.Object, pathImageSet...), kube.ValueAt(p.live.Object, pathImageSet...)
	if a.Unit.Kind != contract.KindSite || want == nil || have == nil || kube.Covers(have, want) {
		return
	}
	// A restored hub has no status by which an image-based install shows as done.
	restored := p.at.ObjectKind == kube.ImageClusterInstall && a.reached.Installed
	if restored || slices.ContainsFunc(frozenFields(p.at.ObjectKind, p.desired, p.live), isFrozen) {
		p.keep(pathImageSet)
		a.imageSetChanged(p.at.String() + ": spec.imageSetRef")
	}
}

// imageSetChanged is for an image set in Git that is not the one which the site was installed from. The hub lets nobody change
// that field. For an installed site it names the wanted version, so nothing is held unless that cannot be told.
func (a *applier) imageSetChanged(field string) {
	switch {
	case !a.reached.Installed:
		a.hold("%s cannot change until the install is done; %s", field, revertOrReinstall)
		if at := kube.DeploymentRef(a.Unit.Name); a.seen[at] != nil {
			a.Needs = kube.AppendNew(a.Needs, wire.Need{Object: at, Version: a.seen[at].GetResourceVersion()})
		}
	case a.noVersion != nil:
		a.hold("%s cannot change, and names no version to upgrade to: %s", field, a.noVersion.why)
		a.Needs = kube.AppendNew(a.Needs, a.noVersion.need)
	}
}

// guardDowngrade holds the install of a lower version than the site last ran, unless its reinstall was confirmed for that.
func (s siteApplier) guardDowngrade(ctx context.Context) error {
	last := s.ledger.LastVersion
	if !install.IsLower(s.VersionInGit, last) || !s.accepted("%s", downgrade(s.VersionInGit, last)) {
		return nil
	}
	return s.amendLedger(ctx, func(l *store.Ledger) { l.LastVersion = s.VersionInGit })
}

func downgrade(to, from string) string {
	return fmt.Sprintf("its image set in Git would install %s, and it last ran %s", to, from)
}

// obstacleInVersion says why a reinstall may not install the version in Git, or "".
func (s siteApplier) obstacleInVersion() string {
	switch wanted, last, confirmed := s.VersionInGit, s.LastVersion, s.DowngradeTo; {
	case confirmed != "" && confirmed != wanted:
		return fmt.Sprintf("the downgrade was confirmed to %.60q, and the version of its image set in Git is %q", confirmed, wanted)
	case confirmed == "" && install.IsLower(wanted, last):
		return downgrade(wanted, last) + "; change the image set, or confirm the downgrade with --downgrade-to " + wanted
	default:
		return ""
	}
}
