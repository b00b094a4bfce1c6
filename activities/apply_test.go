package activities

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// sync pushes manifests to a repository, and applies its one unit.
func (w *worker) sync(repo string, manifests ...string) wire.Applied {
	unit := contract.Resources(repo, "")
	w.dispatch(wire.Dispatch{Repo: repo, Head: w.push(repo, append(manifests, imageSet(repo, "4.18.1"))...)})
	request := wire.ApplyRequest{Owner: w.enrol(unit, repo), Revision: w.temporal.revisions[unit.String()]}
	return run(w, (&Units{w.Environment}).Apply, request)
}

func (w *worker) imageSetOnHub(name string) *kube.Record {
	record, err := w.Hub.Get(w.Context(), kube.Ref(kube.ImageSet, "", name))
	require.NoError(w, err)
	return record
}

func TestAnObjectThatTwoRepositoriesDefineStaysWithTheFirstUntilThatDropsIt(t *testing.T) {
	w := newWorker(t)
	shared, north, south := "shared-"+w.north, contract.Resources(w.north, ""), contract.Resources(w.south, "")
	w.sync(w.north, imageSet(shared, "4.18.1"))
	before := w.imageSetOnHub(shared)
	require.Equal(t, north, before.Owner)

	require.Empty(t, w.sync(w.south, imageSet(shared, "4.18.1")).Problems, "the same definition twice is no conflict")
	require.Contains(t, w.sync(w.south, imageSet(shared, "4.18.2")).Problems[0].Cause, north.String()+" of repository "+w.north)
	require.Equal(t, before.ResourceVersion, w.imageSetOnHub(shared).ResourceVersion)
	require.Eventually(t, func() bool {
		seen, err := watch.Observe(t.Context(), w.Hub, w.Hub.Cache, wire.Watch{Unit: north})
		return err == nil && len(seen.Disputes) == 1
	}, time.Minute, 10*time.Millisecond, "the owner hears of it too")

	w.push(w.north, imageSet(w.north, "4.18.1"))
	require.Empty(t, w.sync(w.south, imageSet(shared, "4.18.2")).Problems)
	require.Equal(t, south, w.imageSetOnHub(shared).Owner)
}

func TestAUnitKeepsItsObjectsWhileItsRepositoryCannotBeRead(t *testing.T) {
	for name, spoil := range map[string]func(*worker){
		"a broken file":     func(w *worker) { w.push(w.north, "kind: [") },
		"on another worker": func(w *worker) { delete(w.Repos, w.north) },
		"not fetched yet":   func(w *worker) { delete(w.temporal.runs, contract.RepoWorkflowID(w.north)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			shared := "shared-" + w.north
			w.sync(w.north, imageSet(shared, "4.18.1"))
			w.push(w.north, imageSet(w.north, "4.18.1"))
			spoil(w)
			require.NotEmpty(t, w.sync(w.south, imageSet(shared, "4.18.2")).Problems)
			require.Equal(t, contract.Resources(w.north, ""), w.imageSetOnHub(shared).Owner)
		})
	}
}
