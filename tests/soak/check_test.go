//go:build soak

package soak

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// checkHub takes the hub's word, and not ztpflow's, for how each site ended.
func (s *soak) checkHub(t *testing.T) {
	// The accidents are still in Git.
	s.Repo.Sync(t).Exits(t, 1)
	for _, site := range s.sites {
		if site.fate.confirmed() {
			assert.Nil(t, s.Hub.Find(t, "Namespace", "", site.Name), site.Name)
			assert.Nil(t, s.Hub.Find(t, "ManagedCluster", "", site.Name), site.Name)
			assert.Contains(t, []string{"", "0", "1"}, s.Hub.Record(t, site.Name, "installs"), site.Name)
			continue
		}
		cluster := s.Hub.Get(t, "ManagedCluster", "", site.Name)
		assert.Nil(t, cluster.GetDeletionTimestamp(), site.Name)
		assert.Equal(t, site.Labels["edit"], cluster.GetLabels()["edit"], site.Name)
		assert.NotRegexp(t, "delet|detached", s.Hub.Record(t, site.Name, "events"), site.Name)
		if site.fate == removed {
			continue
		}
		assert.Contains(t, cluster.GetLabels(), "ztp-done", site.Name)
		assert.Equal(t, "1", s.Hub.Record(t, site.Name, "installs"), site.Name)
		assert.Contains(t, s.Hub.Record(t, site.Name, "events"), "enforced "+policies.Replica("first"), site.Name)
		versions := 1
		if site.fate == upgraded {
			versions++
		}
		assert.Len(t, s.Hub.Spoke(t, site.Name).Get(t, "config.openshift.io/v1/ClusterVersion", "", "version").Field("status", "history"), versions, site.Name)
	}
	for _, binding := range s.Hub.List(t, "PlacementBinding", policies.NS()) {
		assert.False(t, strings.HasPrefix(binding.GetName(), enforcement), "%s still enforces", binding.GetName())
	}
}

// enforcement begins the name of what enforces a policy on one site, and is deleted once that complies.
const enforcement = "ztpflow-enforce-"

var siteName = regexp.MustCompile(`soak-\d{3}`)

// checkRequests goes through every write that reached the hub, in order.
func (s *soak) checkRequests(t *testing.T) {
	sites := map[string]*site{}
	for _, site := range s.sites {
		sites[site.Name] = site
	}
	var writes, deletes, inFlight int
	entombed, tornDown := map[string]bool{}, map[string]bool{}
	requests := s.Proxy.Since(0)
	for i, r := range requests {
		if !h.Writes(r) {
			continue
		}
		writes++
		name := siteName.FindString(r.Namespace + "/" + r.Name)
		switch site := sites[name]; {
		case r.Verb == "delete" && (strings.HasPrefix(r.Name, enforcement) || strings.HasPrefix(r.Name, "ztpflow-rollout-")):
		// A place in the queue of installs is ztpflow's own note, and no object of the site.
		case r.Namespace == "ztpflow" && strings.HasPrefix(r.Name, "ticket."):
		case r.Verb == "delete":
			deletes++
			tornDown[name] = true
			assert.True(t, site != nil && site.confirmedAt != 0 && h.Mark(i) >= site.confirmedAt, "nobody confirmed: %v", r)
		case r.Namespace == "ztpflow":
			entombed[name] = entombed[name] || r.Status/100 == 2 && strings.Contains(r.Body, "tombstone")
		case r.Verb == "apply" || r.Verb == "create":
			assert.False(t, tornDown[name], "sent after the teardown began: %v", r)
			if entombed[name] {
				inFlight++
				t.Logf("under way when the tombstone was written: %v", r)
			}
		}
	}
	for _, site := range s.sites {
		require.Equal(t, site.fate.confirmed(), entombed[site.Name], "the tombstone of %s", site.Name)
	}
	t.Logf("%d requests to the hub, of which %d were writes and %d deleted a site's objects; %d applies came between a tombstone and the first delete",
		len(requests), writes, deletes, inFlight)
}
