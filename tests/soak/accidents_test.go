//go:build soak

package soak

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// intruder is the new site that an accident points at this site's machine.
func (s *site) intruder() h.Site {
	intruder := h.Site{Name: strings.Replace(s.Name, "soak", "intruder", 1), Format: s.Format, BMCsOf: s.Name}
	if s.fate != swapped {
		intruder.MACsOf = s.Name
	}
	return intruder
}

// befall writes a site's accident into the working copy, once the site is in service.
func (s *soak) befall(t *testing.T, site *site) {
	s.Hub.Await(t, "ManagedCluster", "", site.Name, func(o *h.Object) bool { return o.Field("metadata", "labels", "ztp-done") != nil })
	switch site.fate {
	case cutOff:
		site.CutOff = true
		s.Repo.Add(t, site)
		return
	case swapped:
		site.BMCsOf = site.intruder().Name
		s.Repo.Add(t, site)
	case renamed:
		s.Repo.Remove(t, site.Name)
	}
	s.Repo.Add(t, site.intruder())
}

var sweeping = h.Set{Name: "sweeping", Policies: []h.Policy{{Name: "all", Enforce: true}}}

// endangerFleet adds a policy that always enforces on every site, and a tombstone for one, as soon as many are in service.
func (s *soak) endangerFleet(t *testing.T) {
	var staying []*site
	for _, site := range s.sites {
		if !s.endangered && !site.fate.confirmed() {
			if cluster := s.Hub.Find(t, "ManagedCluster", "", site.Name); cluster != nil && cluster.Field("metadata", "labels", "ztp-done") != nil {
				staying = append(staying, site)
			}
		}
	}
	if len(staying) <= 10 {
		return
	}
	victim := staying[0].Name
	ledger, _ := s.Hub.Get(t, "ConfigMap", contract.Namespace, "site."+victim).Field("data", "ledger.json").(string)
	ledger = strings.Replace(ledger, "{", `{"tombstone":{"mode":"delete"},`, 1)
	s.Repo.Add(t, baseline{sweeping}, h.Plain{Folder: "backup", YAML: fmt.Sprintf(
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: site.%s, namespace: ztpflow}, data: {ledger.json: %q}}\n", victim, ledger)})
	s.endangered = true
}

// checkAccidents takes the sandbox's word that no machine was harmed, but for those of a teardown in mid-install.
func (s *soak) checkAccidents(t *testing.T) {
	require.True(t, s.endangered, "too few sites were in service at once; give more")
	s.Await(t, sweeping.ID(), contract.Blocked, h.Says("installed sites at once"))
	assert.Empty(t, s.Hub.List(t, "Policy", sweeping.NS()))
	for _, site := range s.sites {
		host := "host." + site.Hosts()[0].Name
		assert.Empty(t, s.Hub.Record(t, site.Name, host+".installedOverBy"), site.Name)
		if !site.fate.confirmed() || site.fate == renamed {
			assert.NotEqual(t, "true", s.Hub.Record(t, site.Name, host+".wiped"), site.Name)
			assert.NotEqual(t, "true", s.Hub.Record(t, site.Name, host+".poweredOff"), site.Name)
		}
		switch {
		case site.fate == cutOff:
			assert.Equal(t, true, s.Hub.Get(t, "ManagedCluster", "", site.Name).Field("spec", "hubAcceptsClient"), site.Name)
			assert.Equal(t, true, s.Hub.Get(t, "BareMetalHost", site.Name, site.Hosts()[0].Name).Field("spec", "online"), site.Name)
		case site.fate.isAccident():
			s.Await(t, site.intruder().ID(), contract.Blocked, h.Says("would wipe", site.Name))
			assert.Empty(t, s.Hub.List(t, "BareMetalHost", site.intruder().Name), site.Name)
		}
	}
}
