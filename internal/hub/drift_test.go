package hub_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (f *fixture) drifted(changes *apply.ChangeSet) bool {
	seen, err := watch.Observe(f.Context(), f.hub, f.hub, wire.Watch{Unit: f.owner.Unit, Footprint: changes.Footprint})
	require.NoError(f, err)
	return seen.Drifted
}

func (f *fixture) reapply(rule apply.DriftRule, manifests ...string) *apply.ChangeSet {
	request := f.request(manifests...)
	request.DriftRule, request.Settled = rule, true
	return f.run(request)
}

func TestOnlyAChangeToWhatWeOwnIsDrift(t *testing.T) {
	f := appliedSite(t)
	applied := f.apply(siteYAML)
	f.install()
	f.control(theCluster, `metadata: {labels: {theirs: x, ztp-done: ""}}`)
	f.await(func() bool {
		cluster, _ := f.hub.Cache.Get(t.Context(), f.at(theCluster))
		host, _ := f.hub.Cache.Get(t.Context(), f.at(theHost))
		return cluster != nil && cluster.Labels["theirs"] == "x" && host.ResourceVersion == f.value(theHost, "metadata", "resourceVersion")
	})
	require.False(t, f.drifted(applied))

	for what, change := range map[string]func(){
		"ManagedCluster NAME: metadata.labels.rack was changed":  func() { f.control(theCluster, `metadata: {labels: {rack: z}}`) },
		"ManagedCluster NAME: spec.hubAcceptsClient was changed": func() { f.control(theCluster, `spec: {hubAcceptsClient: null}`) },
		"Secret NAME/bmc: data.password was changed":             func() { f.control(theBMCSecret, `data: {password: eA==}`) },
		"Secret NAME/bmc was deleted":                            func() { f.remove(theBMCSecret) },
	} {
		change()
		f.await(func() bool { return f.drifted(applied) })
		applied = f.reapply(apply.DriftRule{}, siteYAML)
		require.Equal(t, []string{f.named(what)}, applied.Reverted)
		require.Empty(t, f.compare(siteYAML).Differences)
		f.await(func() bool { return !f.drifted(applied) })
	}
}

func TestDriftThatIsLeftIsNamedUntilItEnds(t *testing.T) {
	f := installedSite(t)
	f.control(theCluster, `metadata: {labels: {rack: z}}`)
	f.remove(theBMCSecret)
	reported := f.reapply(apply.DriftRule{ReportOnly: true}, siteYAML)
	require.Empty(t, f.takeWrites())
	require.Len(t, reported.Drift, 2)
	require.False(t, reported.Unsettled)
	f.await(func() bool { return !f.drifted(reported) })

	f.control(theCluster, `metadata: {labels: {rack: a}}`)
	f.await(func() bool { return f.drifted(reported) })
	require.Len(t, f.reapply(apply.DriftRule{ReportOnly: true}, siteYAML).Drift, 1)
}

func TestAContestedFieldIsLeftWhileAnotherIsReverted(t *testing.T) {
	f := installedSite(t)
	f.control(theCluster, `{metadata: {labels: {rack: z}}, spec: {hubAcceptsClient: false}}`)
	changes := f.reapply(apply.DriftRule{Contested: []string{f.named("ManagedCluster NAME: metadata.labels.rack was changed")}}, siteYAML)
	require.Contains(t, changes.Drift[0], "a controller on the hub keeps changing it")
	require.Equal(t, "z", f.value(theCluster, "metadata", "labels", "rack"))
	require.Equal(t, true, f.value(theCluster, "spec", "hubAcceptsClient"))
}

func TestADeletedManagedClusterComesBackConfigured(t *testing.T) {
	f := installedSite(t)
	f.remove(theCluster)
	f.reapply(apply.DriftRule{}, siteYAML)
	f.apply(edited(siteYAML, "rack: a", "rack: b"))
	require.Subset(t, f.value(theCluster, "metadata", "labels"), map[string]any{kube.LabelDone: "", "rack": "b"})
	require.Equal(t, true, f.value(theCluster, "spec", "hubAcceptsClient"))
}

var workerYAML = edited(installYAML[:strings.Index(installYAML, "\n---")], "name: node", "name: worker", "role: master", "role: worker", "MAC:01", "MAC:02", "NAME/1", "NAME/2") + `
---
{apiVersion: agent-install.openshift.io/v1beta1, kind: NMStateConfig, metadata: {name: worker, namespace: NAME}, spec: {}}`

var theWorker = kube.Ref(kube.Host, "NAME", "worker")

// The requests carry no memory of a workflow, as after Temporal's data was lost.
func TestTheLedgerAloneKeepsAMachineFromBeingInstalledAgain(t *testing.T) {
	f := installedSite(t)
	f.apply(siteYAML, workerYAML)
	f.remove(theWorker)
	require.Contains(t, f.apply(siteYAML, workerYAML).Held[0], "remove the node from Git, add it again and accept that")
	require.Empty(t, f.takeWrites())
	f.apply(siteYAML)
	require.Contains(t, f.apply(siteYAML, workerYAML).Unaccepted[0], "left running")
	require.False(t, f.exists(theWorker))
	f.accept(f.request(siteYAML, workerYAML))
	require.True(t, f.exists(theWorker))

	for _, at := range []contract.ObjectRef{theWorker, theHost, theCluster, theInstall, theDeployment} {
		f.remove(at)
	}
	require.Len(t, f.apply(siteYAML, workerYAML).Held, 5)
	require.Empty(t, f.takeWrites())
}

func TestWhatDropsOutOfASiteGoesOnlyIfNothingNeedsIt(t *testing.T) {
	f := installedSite(t)
	const notes = `{apiVersion: v1, kind: ConfigMap, metadata: {name: notes, namespace: NAME}}`
	f.apply(siteYAML, workerYAML, notes)

	changes := f.apply(namespaceYAML, installYAML)
	require.Equal(t, []string{"DELETE configmaps/notes", "PUT configmaps/site.NAME"}, f.takeWrites())
	require.Equal(t, []contract.ObjectRef{f.at(kube.Ref(kube.Secret, "NAME", "pull"))}, changes.Dropped, "the worker's host still needs the other")
	require.Equal(t, "worker", changes.Nodes[0].Name)
	require.Contains(t, changes.Held, changes.Nodes[0].Held)
	require.True(t, strings.HasSuffix(changes.Nodes[0].Held, f.named("`ztpflow site remove-node NAME --confirm worker`")))

	f.remove(theWorker)
	changes = f.apply(namespaceYAML, installYAML)
	require.Equal(t, []string{"DELETE nmstateconfigs/worker"}, f.takeWrites())
	require.Len(t, changes.Dropped, 2)

	request := f.request(namespaceYAML)
	request.Prune = f.apply(namespaceYAML).DroppedID
	f.run(request)
	for _, vital := range []contract.ObjectRef{theDeployment, theInstall, theCluster, theHost} {
		require.True(t, f.exists(vital), vital)
	}
}

func TestANodeRemovalBindsToItsHostAndCanBeWithdrawn(t *testing.T) {
	f := installedSite(t)
	f.apply(siteYAML, workerYAML)
	f.control(theWorker, `metadata: {annotations: {baremetalhost.metal3.io/detached: assisted}}`)
	removal := wire.NodeRemoval{Owner: f.owner, Node: f.apply(siteYAML).Nodes[0]}
	advance := func(removal wire.NodeRemoval) string {
		waiting, err := teardown.RemoveNode(t.Context(), f.hub, removal)
		require.NoError(t, err)
		return waiting
	}
	earlier := removal
	earlier.Node.UID = "another"
	require.Empty(t, advance(earlier))

	advance(removal)
	require.Contains(t, advance(removal), "waiting for the installer")
	require.Empty(t, advance(wire.NodeRemoval{Owner: f.owner, Node: removal.Node, Withdrawn: true}))
	require.NotContains(t, f.value(theWorker, "metadata", "annotations"), kube.AnnotationRemoveNode)

	advance(removal)
	f.apply(siteYAML, workerYAML)
	require.NotContains(t, f.value(theWorker, "metadata", "annotations"), kube.AnnotationRemoveNode, "even if no workflow remembers the removal")

	advance(removal)
	f.control(theWorker, `metadata: {annotations: {baremetalhost.metal3.io/detached: '{"deleteAction":"delay"}'}}`)
	f.control(theWorker, detached)
	advance(removal)
	require.False(t, f.exists(theWorker))
	require.Empty(t, advance(removal))
}

func TestForceRemovesOnlyTheNamedFinalizersOfWhatIsBeingDeleted(t *testing.T) {
	f := installedSite(t)
	for _, at := range []contract.ObjectRef{theCluster, theHost} {
		f.control(at, `metadata: {finalizers: [example.com/a, example.com/b]}`)
	}
	forcing := wire.Forcing{Owner: f.owner, Finalizers: []string{"example.com/a"}}
	_, err := teardown.Force(t.Context(), f.hub, forcing)
	require.ErrorIs(t, err, store.ErrFenced)

	f.writeTombstone(contract.ModeDelete)
	_, err = teardown.New(f.hub, f.owner).Advance(t.Context())
	require.NoError(t, err)
	done, err := teardown.Force(t.Context(), f.hub, forcing)
	require.NoError(t, err)
	require.Equal(t, []string{f.named("example.com/a from ManagedCluster NAME")}, done)
	require.Equal(t, []any{"example.com/b"}, f.value(theCluster, "metadata", "finalizers"))
	require.Len(t, f.value(theHost, "metadata", "finalizers"), 2)
}

func TestAHistoryIsBoundedAndKeepsItsConfirmations(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	at := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	events := []contract.Event{{At: at, Type: contract.EventCommand, Command: contract.CommandReinstall}, {At: at, Type: contract.EventPhase, Phase: contract.Ready}}
	require.NoError(t, store.RecordEvents(t.Context(), f.hub, f.owner.Unit, events))
	f.takeWrites()
	require.NoError(t, store.RecordEvents(t.Context(), f.hub, f.owner.Unit, append(events, contract.Event{At: at.Add(time.Hour), Type: contract.EventPhase, Phase: contract.Ready})))
	require.Empty(t, f.takeWrites())

	for i := range 200 {
		events = append(events, contract.Event{At: at, Type: contract.EventCommit, Text: fmt.Sprint(i), Reason: strings.Repeat("x", 1000)})
	}
	require.NoError(t, store.RecordEvents(t.Context(), f.hub, f.owner.Unit, events))
	history, err := store.History(t.Context(), f.hub, f.owner.Unit)
	require.NoError(t, err)
	require.Less(t, len(history.Events), 70)
	require.Equal(t, len(events), len(history.Events)+history.Omitted)
	require.Equal(t, events[0], history.Events[0])
	require.Equal(t, "199", history.Events[len(history.Events)-1].Text)
}
