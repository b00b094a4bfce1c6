package hub_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// propagateLate has the hub act a while after a binding's deletion. It returns whether that came before a placement's.
func (f *fixture) propagateLate(at contract.ObjectRef, patch string, acted func() bool) (inTime *bool) {
	var acting sync.WaitGroup
	f.Cleanup(acting.Wait)
	inTime = new(false)
	f.beforeWrite = func(request string) {
		if strings.HasPrefix(request, "DELETE placementbindings") {
			acting.Go(func() {
				time.Sleep(100 * time.Millisecond)
				f.control(at, patch)
			})
		} else if strings.HasPrefix(request, "DELETE placement") {
			*inTime = acted()
		}
	}
	return inTime
}

func TestThePlacementThatEnforcedStaysUntilTheReplicaInforms(t *testing.T) {
	for name, next := range map[string]string{"withdrawn": "", "in another kind of placement": "PlacementRule"} {
		t.Run(name, func(t *testing.T) {
			f := installedSite(t)
			f.create(policyYAML("a", ""), edited(policyYAML("NAME.a", ""), "Action: inform", "Action: enforce"))
			f.awaitCached(thePolicy("a"))
			root, replica := wire.PolicyRef{Namespace: f.name, Name: "a", PlacementKind: "Placement"}, thePolicy("NAME.a")
			require.NoError(t, apply.Enforce(t.Context(), f.hub, f.owner, root))
			inTime := f.propagateLate(replica, "spec: {remediationAction: inform}", func() bool {
				return f.value(replica, "spec", "remediationAction") == "inform"
			})
			if root.PlacementKind = next; next == "" {
				require.NoError(t, apply.Withdraw(t.Context(), f.hub, f.owner.Unit))
			} else {
				require.NoError(t, apply.Enforce(t.Context(), f.hub, f.owner, root))
			}
			require.True(t, *inTime)
			require.False(t, f.exists(kube.Ref(kube.Placement, "NAME", "ztpflow-enforce-NAME")))
		})
	}
}

func TestADroppedPlacementStaysUntilTheHubHasSeenItsBindingGo(t *testing.T) {
	f := newSet(t)
	f.drifted(f.apply(policyYAML("a", ""), bindingYAML("a")))
	f.control(thePolicy("a"), "status: {placement: [{placementBinding: binding, placementRule: rule}]}")
	f.awaitCached(thePolicy("a"), kube.Ref(kube.Binding, "NAME", "binding"), kube.Ref(kube.PlacementRule, "NAME", "rule"))
	inTime := f.propagateLate(thePolicy("a"), "status: {placement: null}", func() bool {
		return f.value(thePolicy("a"), "status", "placement") == nil
	})
	f.apply(policyYAML("a", ""))
	require.True(t, *inTime)
}
