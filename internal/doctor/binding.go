package doctor

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// examineBinding compares the kubeconfig's hub with the one that the Temporal namespace serves.
func examineBinding(ctx context.Context, s hubSettings, t *target) []Finding {
	dial := s.Temporal
	if dial == nil {
		dial = s.Embedded
	}
	if s.Observes || t == nil || dial == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	temporal, err := dial(ctx)
	switch {
	case err == nil:
		defer temporal.Close()
		return []Finding{judgeBinding(ctx, temporal, s.Namespace, s.Name, t)}
	case s.Temporal != nil:
		return nil // The check of Temporal names that.
	default:
		return []Finding{{checkHub, Skipped, "only a running server can say whether this is the hub that its data belongs to",
			"run this again once the server is up; it writes nothing to another hub"}}
	}
}

func judgeBinding(ctx context.Context, temporal client.Client, namespace, name string, t *target) Finding {
	uid, err := t.hub.UID(ctx)
	if err != nil {
		const fix = "let this identity get the namespace kube-system"
		return Finding{checkHub, Failed, "cannot read which hub this is: " + err.Error(), fix}
	}
	found := contract.HubIdentity{Server: t.address, UID: uid}
	hub, err := listedHub(ctx, temporal, name, uid)
	var (
		bound *contract.HubBinding
		board health.Board
		other string
	)
	if err == nil {
		bound, _, err = health.ReadBinding(ctx, temporal, hub)
	}
	if err == nil {
		other, err = health.OtherHubWith(ctx, temporal, hub, uid)
	}
	if err == nil {
		board, err = health.ReadBoard(ctx, temporal)
	}
	workers := board.Of(name).Running(time.Now())
	refused := slices.ContainsFunc(workers, func(r wire.WorkerReport) bool { return r.Refused != nil && r.Refused.UID == uid })
	switch {
	case err != nil:
		return failure(checkHub, err, "let this identity describe the namespace's workflows")
	case bound == nil && !refused && other == "":
		return passed(checkHub, "the namespace %s is not bound to a hub yet; this one has the UID %s", namespace, uid)
	case bound == nil || bound.UID != uid:
		return failure(checkHub, &health.WrongHubError{Namespace: namespace, Found: found, Bound: bound, Other: other}, "")
	default:
		return passed(checkHub, "it is the one that the namespace %s serves, with the UID %s", namespace, uid)
	}
}

// listedHub returns what a hub is, or would be once a server has started with these settings.
func listedHub(ctx context.Context, temporal client.Client, name, uid string) (contract.Hub, error) {
	hubs, err := health.ReadHubs(ctx, temporal)
	if i := slices.IndexFunc(hubs, func(hub contract.FleetHub) bool { return hub.Name == name }); i >= 0 {
		return hubs[i].Hub, nil
	}
	if err != nil || name == "" || len(hubs) > 0 {
		return contract.Hub{Name: name, Added: name != ""}, err
	}
	first, _, err := health.ReadBinding(ctx, temporal, contract.Hub{})
	return contract.Hub{Name: name, Added: first == nil || first.UID != uid}, err
}
