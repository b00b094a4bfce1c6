package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
)

// section is a part of a report as people read it.
type section struct {
	title   string
	entries []entry
}

// entry has a headline that is ready to print. Its notes and lines are raw, since they hold users' text.
type entry struct {
	headline string
	notes    []string
	// lines each start with a sign, as in a unified diff.
	lines []string
}

// wording makes sections of a report. Whatever comes from Git enters a headline only through quote.
type wording struct {
	quote    func(string) string
	maxNames int
}

// maxVariants is how many ways in which sites change are shown with their values, before they are told apart only by their fields.
const maxVariants = 10

func (w wording) sections(r Report) []section {
	return slices.DeleteFunc([]section{
		{"Held, or needs a confirmation", w.holds(r.Held)},
		{"Rollouts", w.rollouts(r.Rollouts)},
		{"Sites", w.sites(r.Sites)},
		{"Policies", w.policies(r.Policies)},
		{"Placements and other objects", w.others(r.Others)},
	}, func(s section) bool { return len(s.entries) == 0 })
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func (w wording) names(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), w.maxNames)] {
		quoted = append(quoted, w.quote(name))
	}
	if more := len(names) - len(quoted); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), more)
	}
	return strings.Join(quoted, ", ")
}

func (w wording) someSites(sites []string, adjective string) string {
	if len(sites) == 0 {
		return "no site"
	}
	return fmt.Sprintf("%s (%s)", count(len(sites), adjective+"site", adjective+"sites"), w.names(sites))
}

func summary(r Report) string {
	sites := map[Change]int{}
	for _, site := range r.Sites {
		sites[site.Change]++
	}
	return fmt.Sprintf("Sites: %d added, %d removed, %d changed, %d unchanged. Policies that change or move: %d. Units held: %d.",
		sites[Added], sites[Removed], sites[Changed], r.UnchangedSites, len(r.Policies), len(r.Held))
}

// alarm is the first thing that is said.
func alarm(actions []Action) string {
	sites := map[bool]map[string]bool{false: {}, true: {}}
	for _, a := range actions {
		for _, site := range a.Sites {
			sites[a.Held][site] = true
		}
	}
	switch {
	case len(actions) == 0:
		return "Nothing acts at once on a live site"
	case actions[0].Held:
		return "Acts at once on " + count(len(sites[true]), "live site", "live sites") + " when it is accepted"
	case len(sites[false]) == 0:
		return "Acts at once on live sites"
	default:
		return "Acts at once on " + count(len(sites[false]), "live site", "live sites")
	}
}

var effectWords = map[Effect]string{
	Deprovisions: "%s has a Deprovision trailer that takes %s off the hub, unless the server requires approvals",
	Wipes:        "%s is new, and its machine is wiped and joins %s",
	Prunes:       "%s deletes its objects from %s",
	Enforces:     "%s is enforced on %s",
	MayEnforce:   "%s may be enforced on %s, by labels that only the hub has",
	Acts:         "%s is carried out on %s",
}

func (w wording) actions(actions []Action) (entries []entry) {
	for _, a := range actions {
		subject, sites := w.quote(describe(a.Object)), w.someSites(a.Sites, "live ")
		if a.Commit != "" {
			subject = "Commit " + w.quote(a.Commit[:10])
		}
		if len(a.Sites) == 0 {
			sites = "the clusters that it chooses"
		}
		headline := fmt.Sprintf(effectWords[a.Effect], subject, sites)
		if a.Held {
			headline = "Held until it is accepted. Then " + headline
		}
		entries = append(entries, entry{headline: headline + "."})
	}
	return entries
}

func (w wording) holds(holds []Hold) (entries []entry) {
	for _, group := range largestFirst(alike(holds, func(h Hold) string { return withoutName(h.Name, h.Reasons) })) {
		headline := w.quote(group[0].String())
		if others := each(group[1:], func(h Hold) string { return h.Name }); len(others) > 0 {
			headline += ", and likewise " + w.names(others)
		}
		entries = append(entries, entry{headline: headline + ":", notes: group[0].Reasons})
	}
	return entries
}

func (w wording) sites(sites []Unit) (entries []entry) {
	name := func(u Unit) string { return u.Name }
	by := map[Change][]Unit{}
	for _, site := range sites {
		by[site.Change] = append(by[site.Change], site)
	}
	for _, change := range []Change{Removed, Added} {
		if len(by[change]) > 0 {
			entries = append(entries, entry{headline: fmt.Sprintf("%s %s.", w.someSites(each(by[change], name), ""), change)})
		}
	}
	how, groups := "alike", alike(by[Changed], func(u Unit) string { return withoutName(u.Name, u.lines(true)) })
	if len(groups) > maxVariants {
		how, groups = "in the same fields", alike(by[Changed], func(u Unit) string { return withoutName(u.Name, u.lines(false)) })
	}
	for _, group := range largestFirst(groups) {
		headline := w.quote(group[0].Name) + " changes:"
		if len(group) > 1 {
			headline = fmt.Sprintf("%s change %s. In %s:", w.someSites(each(group, name), ""), how, w.quote(group[0].Name))
		}
		entries = append(entries, entry{headline: headline, lines: group[0].lines(true)})
	}
	return entries
}

func (w wording) others(units []Unit) (entries []entry) {
	for _, u := range units {
		entries = append(entries, entry{headline: fmt.Sprintf("%s is %s.", w.quote(u.String()), u.Change), lines: u.lines(true)})
	}
	return entries
}

func (w wording) policies(policies []Policy) (entries []entry) {
	groups := alike(policies, func(p Policy) string {
		common := fmt.Sprint(p.Change, p.AlwaysEnforces, p.lines())
		if p.Change == Unchanged {
			common += fmt.Sprint(p.Reaches, p.Gains, p.Loses)
		} else if len(policies) <= maxVariants {
			common += p.id()
		}
		return common
	})
	// A change of content comes before a change of reach.
	slices.SortStableFunc(groups, func(a, b []Policy) int { return min(len(b[0].lines()), 1) - min(len(a[0].lines()), 1) })
	for _, group := range groups {
		union := func(of func(Policy) []string) []string {
			return slices.Compact(slices.Sorted(slices.Values(slices.Concat(each(group, of)...))))
		}
		p := group[0]
		headline := fmt.Sprintf("%s: %s", w.names(each(group, Policy.id)), p.Change)
		if p.AlwaysEnforces {
			headline += ", always enforcing"
		}
		headline += ". Reaches " + w.someSites(union(func(p Policy) []string { return p.Reaches }), "")
		if undecided := union(func(p Policy) []string { return p.Undecided }); len(undecided) > 0 {
			headline += fmt.Sprintf(", of which the hub decides %d", len(undecided))
		}
		if gains := union(func(p Policy) []string { return p.Gains }); len(gains) > 0 && p.Change != Added {
			headline += ". Gains " + w.someSites(gains, "")
		}
		if loses := union(func(p Policy) []string { return p.Loses }); len(loses) > 0 {
			headline += ". Loses " + w.someSites(loses, "")
		}
		entries = append(entries, entry{headline: headline + ".", lines: p.lines()})
	}
	return entries
}

var signs = map[Change]string{Added: "+", Removed: "-", Changed: " "}

func (u Unit) lines(values bool) (lines []string) {
	for _, o := range u.Objects {
		lines = append(append(lines, signs[o.Change]+" "+describe(o.ObjectRef)), fieldLines(o.Fields, values)...)
	}
	for _, name := range u.PoliciesGained {
		lines = append(lines, "+ gains the policy "+name)
	}
	for _, name := range u.PoliciesLost {
		lines = append(lines, "- loses the policy "+name)
	}
	return lines
}

// lines names only the objects of a new policy, whose content is all in the commit's own files.
func (p Policy) lines() (lines []string) {
	if len(p.Fields) > 0 {
		lines = append([]string{"  Policy"}, fieldLines(p.Fields, true)...)
	}
	for _, o := range p.Objects {
		if lines = append(lines, signs[o.Change]+" "+describe(o.ObjectRef)); p.Change == Changed {
			lines = append(lines, fieldLines(o.Fields, true)...)
		}
	}
	return lines
}

func fieldLines(fields []apply.FieldChange, values bool) (lines []string) {
	for _, f := range fields {
		if !values {
			lines = append(lines, f.Path)
			continue
		}
		if f.Before != "" {
			lines = append(lines, "-   "+f.Path+": "+f.Before)
		}
		if f.After != "" {
			lines = append(lines, "+   "+f.Path+": "+f.After)
		}
	}
	return lines
}

// describe also takes an object in a policy, which need not have a name.
func describe(at contract.ObjectRef) string {
	at.Name = cmp.Or(at.Name, "*")
	return at.String()
}

// withoutName joins texts, and takes out a unit's name wherever that is no part of a longer word.
func withoutName(name string, texts []string) string {
	inWord := func(b byte) bool { return b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' || b >= '0' && b <= '9' }
	var kept strings.Builder
	for rest := strings.Join(texts, "\n"); rest != ""; {
		before, after, found := strings.Cut(rest, name)
		kept.WriteString(before)
		if found && (before != "" && inWord(before[len(before)-1]) || after != "" && inWord(after[0])) {
			kept.WriteString(name)
		}
		rest = after
	}
	return kept.String()
}

func largestFirst[T any](groups [][]T) [][]T {
	slices.SortStableFunc(groups, func(a, b []T) int { return len(b) - len(a) })
	return groups
}

func each[T, U any](items []T, of func(T) U) []U {
	made := make([]U, len(items))
	for i, item := range items {
		made[i] = of(item)
	}
	return made
}
