package teardown

import (
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/metal3"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// maxPreviewed keeps a preview within the bound on a payload.
const maxPreviewed = 400

// Preview says what a deprovision in mode delete or release, or a reinstall, would do now. It writes nothing.
func Preview(ctx context.Context, hub *kube.Client, id contract.UnitID, mode contract.Mode, spared Spared) (contract.Preview, error) {
	preview := contract.Preview{Delete: []contract.ObjectRef{}, Others: []contract.ObjectRef{}}
	ledger, err := store.ReadLedger(ctx, hub, id)
	if err != nil {
		return preview, err
	}
	owned, err := toDelete(ctx, hub, ledger, mode, spared)
	if err != nil {
		return preview, err
	}
	if err := previewMachines(ctx, hub, owned, &preview); err != nil {
		return preview, err
	}
	var namespaces []string
	if id.Kind == contract.KindSite && mode != contract.ModeRelease && mode != contract.ModeReinstall {
		// The hub deletes a site's namespace even where it is not ours.
		namespaces = append(namespaces, id.Name)
	}
	for _, record := range owned {
		if record.Kind == kube.Namespace {
			namespaces = kube.AppendNew(namespaces, record.Name)
		} else {
			preview.Delete = append(preview.Delete, record.Ref())
		}
	}
	for _, name := range namespaces {
		if err := previewNamespace(ctx, hub, id, name, &preview); err != nil {
			return preview, err
		}
	}
	if id.Kind == contract.KindSite && mode != contract.ModeRelease {
		err = previewDependents(ctx, hub, id.Name, mode, owned, &preview)
	}
	return bounded(preview), err
}

func previewMachines(ctx context.Context, hub *kube.Client, owned []*kube.Record, preview *contract.Preview) error {
	protected, err := protection(ctx, hub, owned)
	if err != nil {
		return err
	} else if protected != "" {
		preview.Notes = append(preview.Notes, protected)
	}
	hosts, err := doomed(ctx, hub, kube.Host, owned)
	for _, record := range hosts {
		preview.Machines = append(preview.Machines, metal3.Preview(record))
	}
	return err
}

func previewNamespace(ctx context.Context, hub *kube.Client, id contract.UnitID, name string, preview *contract.Preview) error {
	namespace, err := hub.Get(ctx, kube.NamespaceRef(name))
	if namespace == nil {
		return err
	}
	if why, err := inventory.ReasonToKeep(ctx, hub, id, name); why != "" || err != nil {
		preview.Notes = append(preview.Notes, why)
		return err
	}
	preview.Delete = append(preview.Delete, namespace.Ref())
	contents, unlisted, err := inventory.Contents(ctx, hub, name)
	for _, record := range contents {
		if record.Owner != id && !slices.Contains(preview.Delete, record.Ref()) {
			preview.Others = append(preview.Others, record.Ref())
		}
	}
	noteUnlisted(name, unlisted, preview)
	return err
}

func noteUnlisted(namespace string, kinds int, preview *contract.Preview) {
	if kinds > 0 {
		note := fmt.Sprintf("%s may hold more: ztpflow has no right to list %d kinds", kube.NamespaceRef(namespace), kinds)
		preview.Notes = append(preview.Notes, note)
	}
}

// bounded cuts a preview's lists, and says so in a note.
func bounded(preview contract.Preview) contract.Preview {
	preview.Notes, preview.Machines = contract.Listed(preview.Notes), preview.Machines[:min(len(preview.Machines), maxPreviewed)]
	for _, list := range []*[]contract.ObjectRef{&preview.Delete, &preview.Others} {
		if more := len(*list) - maxPreviewed; more > 0 {
			*list = (*list)[:maxPreviewed]
			preview.Notes = append(preview.Notes, fmt.Sprintf("%d more objects would go, which are not listed", more))
		}
	}
	return preview
}
