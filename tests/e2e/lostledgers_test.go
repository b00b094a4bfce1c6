package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// requireHeld lands the site, and requires that it waits for an acceptance with nothing of its install on the hub.
func requireHeld(t *testing.T, e h.Env, site h.Site, reason string) {
	t.Helper()
	e.Repo.Land(t, site)
	requireNotInstalling(t, e, site)
	e.Await(t, site.ID(), contract.Blocked, h.Says(reason, fmt.Sprintf("`ztpflow site accept %s --confirm %[1]s`", site.Name)))
}

func acceptInstall(t *testing.T, e h.Env, site h.Site) {
	t.Helper()
	e.Run(t, "site", "accept", site.Name, "--confirm", site.Name).OK(t)
	e.Await(t, site.ID(), contract.Ready)
}

func TestWithTheLedgersLostNothingIsInstalledUntilAccepted(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{})
	kept, closed, wanted := h.Site{Name: "kept"}, h.Site{Name: "closed"}, h.Site{Name: "wanted"}
	e.Ready(t, kept, closed)
	e.Run(t, "site", "deprovision", closed.Name, "--confirm", closed.Name, "--wait").OK(t)
	lose := func(lost func(name string) bool) {
		e.Stop(t)
		for _, configMap := range e.Hub.List(t, "ConfigMap", "ztpflow") {
			if lost(configMap.GetName()) {
				e.Hub.Delete(t, "ConfigMap", "ztpflow", configMap.GetName())
			}
		}
		e.LoseData(t)
		e.Serve(t)
	}

	lose(func(name string) bool { return name == "site."+closed.Name })
	requireHeld(t, e, closed, "its ledger was lost")
	lose(func(string) bool { return true })
	requireHeld(t, e, closed, "the hub's ledgers were lost")
	requireHeld(t, e, wanted, "the hub's ledgers were lost")
	require.Empty(t, e.Await(t, kept.ID(), contract.Ready).Held)

	acceptInstall(t, e, wanted)
	passTime(t, e, "later")
	closed.Labels = map[string]string{"edit": "unrelated"}
	requireHeld(t, e, closed, "the hub's ledgers were lost")
	requireUnharmed(t, e, closed)
	requireUnharmed(t, e, kept)
}

func TestFirstSyncBesideAnotherToolAndARestoredHubInstallNothingUntilAccepted(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{Before: func(s *h.Stack) {
		s.Hub.Apply(t, `{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, spec: {hubAcceptsClient: true},
metadata: {name: argos, labels: {app.kubernetes.io/instance: clusters}}}`)
	}})
	excluded := h.Site{Name: "excluded"}
	requireHeld(t, e, excluded, "another tool tracked ManagedCluster argos")
	acceptInstall(t, e, excluded)

	const kind = "cluster.open-cluster-management.io/v1beta1/Restore"
	e.Hub.Apply(t, h.CRD("cluster.open-cluster-management.io", "v1beta1", "Restore"))
	h.Await(t, "the API of Restores", func() error {
		_, err := e.Hub.Resource(kind, "default").List(t.Context(), metav1.ListOptions{})
		return err
	})
	restore := func(clusters, phase string) {
		e.Hub.Apply(t, fmt.Sprintf(`{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Restore, metadata: {name: acm, namespace: default},
spec: {veleroManagedClustersBackupName: %s}, status: {phase: %s}}`, clusters, phase))
	}
	restore("skip", "Enabled")
	passive := h.Site{Name: "passive"}
	requireHeld(t, e, passive, "this hub is passive")
	restore("latest", "Running")
	requireHeld(t, e, h.Site{Name: "restoring"}, "this hub is being restored")
	restore("latest", "Finished")
	restored := h.Site{Name: "restored"}
	requireHeld(t, e, restored, "this hub was restored")

	acceptInstall(t, e, restored)
	passTime(t, e, "later")
	requireNotInstalling(t, e, passive)
}
