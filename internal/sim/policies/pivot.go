package policies

import (
	"maps"
	"strings"

	"github.com/ztpflow/ztpflow/internal/sim/spokes"
)

const (
	targetVersionLabel = "lca.openshift.io/target-ocp-version"
	deployWave         = "ran.openshift.io/ztp-deploy-wave"
)

// carried reports whether the Lifecycle Agent takes an object of a replica along to a version. It passes over a policy that is enforced.
func carried(replica *policy, d demand, version string) bool {
	target := d.Object.Metadata.Labels[targetVersionLabel]
	release, _, _ := strings.Cut(version, "-")
	forVersion := target == version || target == release || strings.Count(target, ".") == 1 && strings.HasPrefix(version, target+".")
	return forVersion && !d.forbids() && replica.Annotations[deployWave] != "" && !strings.EqualFold(replica.Spec.Remediation, enforce)
}

func (h *hub) eachDemand(site string, visit func(*policy, demand)) {
	for _, replica := range h.policies.In(site) {
		for _, t := range replica.Spec.Templates {
			for _, d := range t.Definition.Spec.Objects {
				visit(replica, d)
			}
		}
	}
}

func (h *hub) countCarried(site, version string) (count int) {
	h.eachDemand(site, func(replica *policy, d demand) {
		if carried(replica, d, version) {
			count++
		}
	})
	return count
}

// follow gives a spoke the configuration of the system that it has booted. A seed is taken to have all that the site had, except
// the objects that are labelled with a target version: those are the site's own, and are there only if they were carried over.
func (a audit) follow(booted spokes.System) {
	m := a.memory
	if booted.ID == m.system {
		return
	}
	m.unbooted[m.system], m.system = m.objects, booted.ID
	if objects, known := m.unbooted[booted.ID]; known {
		m.objects = objects
		return
	}
	old := m.objects
	m.objects = map[string]map[string]string{}
	if !booted.Bare {
		for key, authors := range old {
			m.objects[key] = maps.Clone(authors)
		}
	}
	a.eachDemand(a.site, func(_ *policy, d demand) {
		if d.Object.Metadata.Labels[targetVersionLabel] != "" {
			delete(m.objects, objectKey(d.Object))
		}
	})
	a.eachDemand(a.site, func(replica *policy, d demand) {
		if carried(replica, d, booted.Version) {
			m.enforce(replica.Name+"/"+d.Object.digest, d)
		}
	})
}
