// Package rollout makes a rollout's decisions: which sites it takes, which may start now, and how
// they stand. It is pure.
package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Cluster is a ManagedCluster.
type Cluster struct {
	Name   string
	Labels map[string]string
	// LabelsFromGit are the keys of those that Git sets.
	LabelsFromGit []string
	// TimeZone is the annotation contract.KeyTimeZone.
	TimeZone string
	// Managed is true if it is one of our sites.
	Managed bool
}

// Roster is a rollout's sites, fixed at its start, with the canaries first. It is too large for
// a workflow's history, which knows a site by its index.
type Roster struct {
	// ID tells the rollout from earlier ones of its name.
	ID        string `json:"id"`
	Sites     []Site `json:"sites"`
	Canaries  int    `json:"canaries,omitempty"`
	Unmanaged int    `json:"unmanaged,omitempty"`
	Pace      Pace   `json:"pace,omitzero"`
	// Content is that of a request with a plan, and StepsDone counts the steps that this rollout left out as done before it.
	Content   string `json:"content,omitempty"`
	StepsDone int    `json:"stepsDone,omitempty"`
	// Hubs and Absent are those of wire.RosterRef.
	Hubs   []string `json:"hubs,omitempty"`
	Absent []string `json:"absent,omitempty"`
	// MoveTo is the hub that the sites go to, if the rollout moves them.
	MoveTo string `json:"moveTo,omitempty"`
	// Undone is the roster of the rollout that this one undoes.
	Undone wire.RosterRef `json:"undone,omitzero"`
}

// Site is what scheduling needs to know of a site.
type Site struct {
	Name string `json:"name"`
	// Hub is the one that had the site at the start, if the fleet names its hubs.
	Hub  string `json:"hub,omitempty"`
	Zone string `json:"zone,omitempty"`
	// Groups has the value of each spread label, or nil where the site lacks the label.
	Groups []*string `json:"groups,omitempty"`
	// Skip, if set, is the cause for which the site is left alone.
	Skip string `json:"skip,omitempty"`
	// Version and Image are those that the site had in Git at the start, for an upgrade to the version in Git.
	Version string `json:"version,omitempty"`
	Image   string `json:"image,omitempty"`
	// The rest is filled in for each question, and never stored. Now is the hub that it is on, and Away is true if it must wait for that.
	Frozen freeze.Spans `json:"-"`
	Now    string       `json:"-"`
	Away   bool         `json:"-"`
}

// Choose draws up the roster of one hub. A site that is named and missing is in it, and will fail.
func Choose(request contract.RolloutRequest, clusters []Cluster) (Roster, error) {
	share, err := Share(request, clusters)
	if err != nil {
		return Roster{}, err
	}
	return Join(request, share)
}

// Share returns the sites that a request names, or selects among one hub's clusters, in the order of their names.
func Share(request contract.RolloutRequest, clusters []Cluster) (roster Roster, _ error) {
	selectors, err := parseSelectors(request.Selectors)
	if err = cmp.Or(err, checkKeys(request)); err != nil {
		return Roster{}, err
	}
	known, chosen := map[string]Cluster{}, sets.New(request.Sites...).Insert(request.Canaries...)
	for _, cluster := range clusters {
		known[cluster.Name] = cluster
		matches := slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(cluster.Labels)) })
		if matches && cluster.Managed {
			chosen.Insert(cluster.Name)
		} else if matches && !chosen.Has(cluster.Name) {
			roster.Unmanaged++
		}
	}
	for _, name := range sets.List(chosen) {
		site, err := describe(request, name, known)
		if err = cmp.Or(err, checkMarks(request, known[name])); err != nil {
			return Roster{}, err
		}
		roster.Sites = append(roster.Sites, site)
	}
	return roster, nil
}

// Join draws up the roster from the sites of all shares. Of two with one name the first counts.
func Join(request contract.RolloutRequest, shares Roster) (Roster, error) {
	pace := Pace{request.Window, request.ExpectedDuration, request.SiteTimeout, request.Spread}
	roster := Roster{Unmanaged: shares.Unmanaged, Pace: pace}
	known, chosen := map[string]Site{}, sets.New(request.Sites...)
	for _, site := range slices.Backward(shares.Sites) {
		known[site.Name] = site
		chosen.Insert(site.Name)
	}
	var names []string
	for _, canary := range request.Canaries {
		if delete(chosen, canary); !slices.Contains(names, canary) {
			names = append(names, canary)
		}
	}
	roster.Canaries = len(names)
	names = append(names, sets.List(chosen)...)
	if len(names) == 0 || len(names) > contract.MaxRolloutSites {
		return Roster{}, fmt.Errorf("the request chooses %d of ztpflow's sites, and a rollout takes 1 to %d; check its selectors",
			len(names), contract.MaxRolloutSites)
	}
	for _, name := range names {
		site, found := known[name]
		if !found {
			var err error
			if site, err = describe(request, name, nil); err != nil {
				return Roster{}, err
			} else if request.Upgrade.ToGit() {
				site.Skip = "have no version in Git: no hub has them"
			}
		}
		roster.Sites = append(roster.Sites, site)
	}
	return roster, nil
}

func parseSelectors(texts []string) (selectors []labels.Selector, err error) {
	for i, text := range texts {
		selector, err := labels.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("selectors[%d]: %q is not a label selector: %w", i, text, err)
		}
		// An unset variable in a script must not choose the whole fleet.
		if selector.Empty() {
			return nil, fmt.Errorf("selectors[%d] is empty; to choose every site, select on the label name", i)
		}
		selectors = append(selectors, selector)
	}
	return selectors, nil
}

// checkKeys refuses at the start what the hub would refuse on every site.
func checkKeys(request contract.RolloutRequest) error {
	var keys, values []string
	for _, spread := range request.Spread {
		keys = append(keys, spread.Label)
	}
	for _, m := range []contract.ClusterMarks{request.OnStart, request.OnSuccess} {
		keys = slices.Concat(keys, m.RemoveLabels, m.RemoveAnnotations)
		keys = slices.Concat(keys, slices.Sorted(maps.Keys(m.AddLabels)), slices.Sorted(maps.Keys(m.AddAnnotations)))
		values = append(values, slices.Sorted(maps.Values(m.AddLabels))...)
	}
	for _, key := range keys {
		if faults := content.IsLabelKey(key); len(faults) > 0 {
			return fmt.Errorf("%q is not the name of a label or an annotation: %s", key, faults[0])
		}
	}
	for _, value := range values {
		if faults := content.IsLabelValue(value); len(faults) > 0 {
			return fmt.Errorf("%q is not a label's value: %s", value, faults[0])
		}
	}
	return nil
}

// checkMarks refuses a change to a label that the site's next apply would put back.
func checkMarks(request contract.RolloutRequest, cluster Cluster) error {
	for i, marks := range []contract.ClusterMarks{request.OnStart, request.OnSuccess} {
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(marks.AddLabels)), marks.RemoveLabels) {
			if slices.Contains(cluster.LabelsFromGit, key) {
				return fmt.Errorf("%s changes the label %s, which Git sets for the site %s and would put back; "+
					"change it in the site's definition, merge that, and start the rollout without it, "+
					"or use a label that Git does not set",
					[]string{"onStart", "onSuccess"}[i], key, cluster.Name)
			}
		}
	}
	return nil
}

func describe(request contract.RolloutRequest, name string, known map[string]Cluster) (Site, error) {
	cluster, exists := known[name]
	site := Site{Name: name}
	for _, spread := range request.Spread {
		var group *string
		if value, has := cluster.Labels[spread.Label]; has {
			group = &value
		}
		site.Groups = append(site.Groups, group)
	}
	if request.Window == nil {
		return site, nil
	}
	site.Zone = cmp.Or(cluster.TimeZone, strings.ReplaceAll(cluster.Labels[contract.KeyTimeZone], ".", "/"), request.Window.TimeZone)
	if site.Zone == "" && !exists {
		site.Zone = "UTC"
	}
	_, err := zoneNamed(site.Zone)
	if site.Zone == "" {
		err = errors.New("it has no time zone")
	}
	if err != nil {
		return site, fmt.Errorf("site %s: %w; give its ManagedCluster the annotation %s, such as Europe/Oslo, or set window.timeZone",
			name, err, contract.KeyTimeZone)
	}
	return site, nil
}
