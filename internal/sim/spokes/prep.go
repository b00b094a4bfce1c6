package spokes

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/blang/semver/v4"
)

const (
	countAnnotation   = "lca.openshift.io/target-ocp-version-manifest-count"
	warningAnnotation = "extra-manifest.lca.openshift.io/validation-warning"
)

// seedFaults are the ways in which a seed may not suit a site.
var seedFaults = map[string]string{
	"container-storage": "container storage (/var/lib/containers) is not a mount of its own, the same as the seed's",
	"seed-format":       "seed image format version mismatch: expected 4, got 3",
	"proxy":             "seed image has a proxy but the cluster being upgraded does not, this combination is not supported",
	"trusted-ca":        "seed image and the cluster name different ConfigMaps as the proxy's trustedCA, which is not supported",
	"fips":              "seed image has FIPS enabled but the cluster being upgraded does not, this combination is not supported",
	"ca-bundle":         "seed image has a user CA bundle but the cluster being upgraded does not, this combination is not supported",
}

var versionInTag = regexp.MustCompile(`:v?(\d+\.\d+\.\d+(?:-(?:ec|rc)\.\d+)?)[^/:]*$`)

func (c *cluster) prepTasks() []task {
	a := &c.agent
	check := func(obstacle func() string) func() {
		return func() {
			if cause := obstacle(); cause != "" {
				a.fail(cause)
				a.note("prep failed")
			}
		}
	}
	job := func(name, cause string) func() {
		return check(func() string { return when(c.faults.has(faultPrep, name), cause) })
	}
	a.note("prep started")
	return []task{
		{says: "Validating the spec", steps: 1, waits: c.unready, then: check(c.badSpec)},
		{says: "Pulling the seed image", steps: 2, then: check(c.badSeed)},
		{says: "Stateroot setup job in progress", steps: 2, then: job("unpack", "stateroot setup job failed: no space left on device")},
		{says: "Precache job in progress", steps: 3, hold: "prep",
			then: job("precache", "precache job failed: 3 images could not be pulled")},
		{then: func() {
			a.complete()
			a.note("prep completed")
		}},
	}
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func (c *cluster) badSpec() string {
	seed := c.agent.ibu.Spec.Seed
	if seed == nil || seed.Image == nil {
		return "spec.seedImageRef must name an image"
	}
	version, err := semver.Parse(seed.Version)
	switch {
	case err != nil:
		return fmt.Sprintf("failed to parse the seed version %q", seed.Version)
	case version.LTE(c.completed):
		return fmt.Sprintf("seed OCP version (%s) must be higher than current OCP version (%s)", version, c.completed)
	}
	return cmp.Or(c.badBackups(), c.badExtraManifests(), c.badCount())
}

// badSeed takes a seed to hold the version in its tag, or else the one that was asked for.
func (c *cluster) badSeed() string {
	seed := c.agent.ibu.Spec.Seed
	var login *plain
	if seed.PullSecret != nil {
		if login = c.findPlain(secrets, agentNamespace, seed.PullSecret.Name); login == nil {
			return fmt.Sprintf("failed to retrieve pull-secret: secrets %q not found", seed.PullSecret.Name)
		}
	}
	switch {
	case login != nil && login.data()[".dockerconfigjson"] == "":
		return "failed to retrieve pull-secret: it has no key .dockerconfigjson"
	case login == nil && c.faults.has(faultPrep, "private-seed"):
		return "failed to pull the seed image " + *seed.Image + ": unauthorized"
	case c.faults.has(faultPrep, "pull"):
		return "failed to pull the seed image " + *seed.Image + ": manifest unknown"
	}
	for _, name := range slices.Sorted(maps.Keys(seedFaults)) {
		if c.faults.has(faultPrep, name) {
			return "checking seed image compatibility: " + seedFaults[name]
		}
	}
	image, _, _ := strings.Cut(*seed.Image, "@")
	if tag := versionInTag.FindStringSubmatch(image); tag != nil && tag[1] != seed.Version {
		return fmt.Sprintf("version specified in seed image (%s) differs from version in spec (%s)", tag[1], seed.Version)
	}
	return ""
}

// badExtraManifests only warns of a manifest whose dry run fails.
func (c *cluster) badExtraManifests() string {
	ibu := &c.agent.ibu
	manifests, err := c.manifestsIn(ibu.Spec.ExtraManifests)
	if err != nil {
		return "failed to validate the extra manifests: " + err.Error()
	}
	delete(ibu.Metadata.Annotations, warningAnnotation)
	for _, m := range manifests {
		namespace := m.Metadata.Namespace
		makesIt := func(other manifest) bool { return other.Kind == namespaces.kind && other.Metadata.Name == namespace }
		switch {
		case slices.Contains([]string{"MachineConfig", "Subscription", "OperatorGroup", "ClusterServiceVersion"}, m.Kind):
			return fmt.Sprintf("failed to validate the extra manifests: using %s %s in extra manifests is not allowed",
				m.Kind, m.Metadata.Name)
		case namespace != "" && !c.has(namespaces, "", namespace) && !slices.ContainsFunc(manifests, makesIt):
			if ibu.Metadata.Annotations == nil {
				ibu.Metadata.Annotations = map[string]string{}
			}
			ibu.Metadata.Annotations[warningAnnotation] = fmt.Sprintf("the namespace %s of %s was not found", namespace, m.Metadata.Name)
		}
	}
	return ""
}

func (c *cluster) badCount() string {
	a, found := &c.agent, 0
	expected, stated := a.ibu.Metadata.Annotations[countAnnotation]
	if !stated {
		return ""
	}
	if a.policyManifests != nil {
		found = a.policyManifests(a.ibu.Spec.Seed.Version)
	}
	return when(strconv.Itoa(found) != expected,
		fmt.Sprintf("the policies have %d labelled manifests, and %s are expected", found, expected))
}
