package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// Changes says how policies differ from their pin, or "" if they do not.
func Changes(pinned, now contract.Pin) string {
	var changes []string
	for _, was := range pinned {
		switch is := now.Of(was.Policy); {
		case is.Content == was.Content:
		case is.Content == "":
			changes = append(changes, "policy "+was.Policy+" is gone")
		case is.Commit == "" || was.Commit == "":
			changes = append(changes, "policy "+was.Policy+" has changed on the hub")
		case is.Commit == was.Commit:
			changes = append(changes, "policy "+was.Policy+" has changed with the reference directory")
		default:
			changes = append(changes, fmt.Sprintf("policy %s has changed between the commits %.10s and %.10s",
				was.Policy, was.Commit, is.Commit))
		}
	}
	for _, is := range now {
		if pinned.Of(is.Policy).Content == "" {
			changes = append(changes, "policy "+is.Policy+" is new")
		}
	}
	return contract.Clip(strings.Join(changes, ", and "))
}

// Unmatched returns the names that no policy of the pin has.
func Unmatched(names []string, pin contract.Pin) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(pin, func(p contract.PinnedPolicy) bool { return p.IsNamed(name) })
	})
}

func upgrades(steps contract.OperationSteps) bool {
	return steps.Upgrade != nil && steps.Upgrade.Action == ""
}

// Foresee returns the labels and claims that a cluster will have by the time that its policies are enforced.
func Foresee(steps contract.OperationSteps, onHub, inGit, claims map[string]string) (labels, laterClaims map[string]string) {
	labels, laterClaims = map[string]string{}, map[string]string{}
	maps.Copy(labels, onHub)
	maps.Copy(laterClaims, claims)
	for key, value := range inGit {
		// The hub replaces this value with what it finds.
		if value != "auto-detect" {
			labels[key] = value
		}
	}
	for _, key := range steps.OnStart.RemoveLabels {
		delete(labels, key)
	}
	maps.Copy(labels, steps.OnStart.AddLabels)
	if upgrades(steps) {
		major, rest, _ := strings.Cut(steps.Upgrade.To, ".")
		minor, _, _ := strings.Cut(rest, ".")
		labels["openshiftVersion"], laterClaims["version.openshift.io"] = steps.Upgrade.To, steps.Upgrade.To
		labels["openshiftVersion-major"], labels["openshiftVersion-major-minor"] = major, major+"."+minor
	}
	return labels, laterClaims
}

// Shortfall is what a site will not get of a rollout. It is zero if it gets all.
type Shortfall struct {
	// Skip is set if the site is to be left alone, and is the cause of that.
	Skip string
	// Finding is for a dry run.
	Finding string
}

// ShortfallOf leaves a site alone if it would get no policy, or an upgrade without all the policies that go with it.
func ShortfallOf(steps contract.OperationSteps, unplaced []string) Shortfall {
	names := strings.Join(unplaced, ", ")
	switch {
	case len(unplaced) == 0:
		return Shortfall{}
	case !upgrades(steps) && len(unplaced) < len(steps.Policies):
		return Shortfall{Finding: "it would get only the other policies, and count as skipped; not placed on it: " + names}
	default:
		return Shortfall{
			Skip: "were left alone for what is not placed on them: " + names, Finding: "it would be skipped; not placed on it: " + names,
		}
	}
}
