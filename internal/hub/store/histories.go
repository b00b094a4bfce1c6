package store

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// historiesAtOnce is some 13 MB at worst.
const historiesAtOnce = 200

// UnitHistory is one unit's history, or why it cannot be read.
type UnitHistory struct {
	Unit contract.UnitID
	contract.History
	Err error
}

// EachHistory visits the histories after a cursor, which is empty at first, and gives each the cursor that goes on after it.
func EachHistory(ctx context.Context, hub *kube.Client, cursor string, visit func(cursor string, found UnitHistory) (more bool)) error {
	configMaps, err := hub.Resource(ctx, kube.ConfigMap, contract.Namespace)
	if err != nil {
		return err
	}
	records, err := hub.Cache.All(ctx, kube.Ledgers)
	if err != nil {
		return err
	}
	units := map[string]contract.UnitID{}
	for _, record := range records {
		if record.Ledger != nil {
			units[record.Name] = record.Ledger.Unit
		}
	}
	after, token, _ := strings.Cut(cursor, " ")
	for more := true; more; more = token != "" {
		page, err := configMaps.List(ctx, metav1.ListOptions{LabelSelector: labelHistory, Limit: historiesAtOnce, Continue: token})
		if err != nil {
			return fmt.Errorf("list the histories: %w", err)
		}
		for i, object := range page.Items {
			if object.GetName() <= after {
				continue
			}
			var stored storedHistory
			found := historyOf(contract.UnitID{})
			found.at, found.stored = ownRef(object.GetName()), &page.Items[i]
			err := found.decode(&stored)
			label := strings.TrimPrefix(object.GetName(), historyPrefix)
			kind, name, _ := strings.Cut(label, ".")
			unit := cmp.Or(stored.Unit, units[label], contract.UnitID{Kind: contract.Kind(kind), Name: name})
			if !visit(object.GetName()+" "+token, UnitHistory{unit, stored.History, err}) {
				return nil
			}
		}
		token = page.GetContinue()
	}
	return nil
}
