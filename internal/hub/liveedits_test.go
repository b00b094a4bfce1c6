package hub_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestAnEditThatCouldHarmALiveSiteIsHeldUntilAcceptedAndTheRestIsApplied(t *testing.T) {
	powered := edited(siteYAML, "online: false", "online: true, automatedCleaningMode: disabled")
	for name, c := range map[string]struct {
		from, to string
		at       contract.ObjectRef
		path     []string
	}{
		"cut off":        {"hubAcceptsClient: true", "hubAcceptsClient: false", theCluster, []string{"spec", "hubAcceptsClient"}},
		"field removed":  {"{hubAcceptsClient: true}", "{leaseDurationSeconds: 60}", theCluster, []string{"spec", "hubAcceptsClient"}},
		"powered off":    {"online: true", "online: false", theHost, []string{"spec", "online"}},
		"another BMC":    {"redfish://NAME/1", "redfish://new.NAME/1", theHost, []string{"spec", "bmc", "address"}},
		"wiped later":    {"Mode: disabled", "Mode: metadata", theHost, []string{"spec", "automatedCleaningMode"}},
		"given an image": {"online: true", "online: true, image: {url: x}", theHost, []string{"spec", "image"}},
		"rebooted":       {"role: master", `role: master, reboot.metal3.io/x: ""`, theHost, []string{"metadata", "annotations", "reboot.metal3.io/x"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, contract.KindSite)
			f.create(imageSetYAML)
			f.apply(powered)
			f.install()
			f.control(theHost, `status: {operationalStatus: detached}`)
			before, request := f.value(c.at, c.path...), f.request(edited(powered, c.from, c.to, "rack: a", "rack: b"))

			for range 2 {
				changes := f.run(request)
				require.Len(t, changes.Unaccepted, 1)
				require.Contains(t, changes.Held[0], f.named("`ztpflow site accept NAME --confirm NAME`"))
			}
			require.Empty(t, f.takeWrites(), "holding it again writes nothing")
			require.Equal(t, before, f.value(c.at, c.path...))
			require.Equal(t, "b", f.value(theCluster, "metadata", "labels", "rack"))

			f.accept(request)
			require.NotEqual(t, before, f.value(c.at, c.path...))
			require.Empty(t, f.run(request).Held)
		})
	}
}

func TestTheSameEditsOfASiteThatIsNotInstalledAreNotHeld(t *testing.T) {
	f := appliedSite(t)
	require.Empty(t, f.apply(edited(siteYAML, "hubAcceptsClient: true", "hubAcceptsClient: false")).Held)
	require.Equal(t, false, f.value(theCluster, "spec", "hubAcceptsClient"))
}

func TestNothingFromGitIsWrittenToOurOwnNamespace(t *testing.T) {
	f := newFixture(t, contract.KindResources)
	changes := f.apply(namespaceYAML, `{apiVersion: v1, kind: Namespace, metadata: {name: ztpflow}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: site.NAME, namespace: ztpflow}}`)
	require.Len(t, changes.Problems, 2)
	require.Equal(t, []string{"PATCH namespaces/NAME"}, f.takeObjectWrites())
}
