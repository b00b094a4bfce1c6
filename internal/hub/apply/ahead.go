package apply

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// prepareCache starts together the watches that an apply would otherwise wait for in turn.
func (a *applier) prepareCache() {
	if a.DryRun {
		return
	}
	a.hub.Cache.Prepare(a.ledger.AllKinds())
	if a.Unit.Kind == contract.KindPolicySet {
		a.hub.Cache.Prepare(kube.PolicyKinds)
	}
}

// readAhead reads an installed site's objects side by side. Whatever it does not find, for any reason, is read again in its turn.
func (a *applier) readAhead(ctx context.Context) {
	if !a.WasInstalled {
		return
	}
	var reads errgroup.Group
	reads.SetLimit(kube.RequestsPerUnit)
	found := make([]*unstructured.Unstructured, len(a.Objects))
	for i, object := range a.Objects {
		reads.Go(func() (err error) {
			found[i], err = a.hub.Fetch(ctx, object.Ref())
			return err
		})
	}
	_ = reads.Wait()
	for i, live := range found {
		if live != nil {
			at := a.Objects[i].Ref()
			at.Namespace = live.GetNamespace()
			a.seen[at] = live
		}
	}
}
