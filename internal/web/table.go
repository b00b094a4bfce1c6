package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/internal/report"
)

const tableRows = 50

// table is one page of the sites that match the filters in a URL.
type table struct {
	Query url.Values
	Rows  []*line
	// First and Last number the rows among those that match, from 1.
	First, Last, Matching int
	// Previous and Next are URLs, if there are such pages.
	Previous, Next string
	// Cause is the text of the concern that the table is narrowed to.
	Cause string
}

var filters = []string{"q", "state", "phase", "version", "hub", "cause"}

var orders = map[string]func(a, b *line) int{
	"":        func(a, b *line) int { return cmp.Compare(urgency(a.State), urgency(b.State)) },
	"name":    func(a, b *line) int { return cmp.Compare(a.Name, b.Name) },
	"since":   func(a, b *line) int { return b.Since.Compare(a.Since) },
	"version": func(a, b *line) int { return report.VersionOrder(a.Version, b.Version) },
}

func newTable(o *overview, query url.Values) table {
	t := table{Query: url.Values{}}
	for _, key := range append([]string{"sort"}, filters...) {
		if value := strings.TrimSpace(query.Get(key)); value != "" {
			t.Query.Set(key, value)
		}
	}
	if orders[t.Query.Get("sort")] == nil {
		t.Query.Del("sort")
	}
	rows := slices.DeleteFunc(slices.Clone(o.Sites), t.excludes())
	slices.SortStableFunc(rows, orders[t.Query.Get("sort")])

	// A page past the end is the last, since the list can shrink while it is open.
	pages := max(1, (len(rows)+tableRows-1)/tableRows)
	number, _ := strconv.Atoi(query.Get("page"))
	number = min(max(number, 1), pages)
	t.First, t.Last, t.Matching = (number-1)*tableRows+1, min(number*tableRows, len(rows)), len(rows)
	t.Rows = rows[t.First-1 : t.Last]
	if number > 1 {
		t.Previous = t.With("page", strconv.Itoa(number-1))
	}
	if number < pages {
		t.Next = t.With("page", strconv.Itoa(number+1))
	}
	if i := slices.IndexFunc(o.Concerns, func(c *concern) bool { return c.ID == t.Query.Get("cause") }); i >= 0 {
		t.Cause = o.Concerns[i].Cause
	}
	return t
}

func (t table) excludes() func(*line) bool {
	words := strings.Fields(strings.ToLower(t.Query.Get("q")))
	differs := func(key, value string) bool { return t.Query.Has(key) && !strings.EqualFold(t.Query.Get(key), value) }
	return func(site *line) bool {
		if differs("state", site.State.Key) || differs("phase", string(site.Phase)) ||
			differs("version", site.Version) || differs("hub", site.Hub) || differs("cause", site.concern) {
			return true
		}
		if len(words) == 0 {
			return false
		}
		shown := []string{site.Name, site.Message, site.Repo, site.Hub, site.Version, string(site.Phase), site.State.Label}
		text := strings.ToLower(strings.Join(append(shown, site.Conditions()...), " "))
		return slices.ContainsFunc(words, func(word string) bool {
			// A commit is matched only by a prefix that is too long to be there by chance.
			return !strings.Contains(text, word) && (len(word) < 7 || !strings.HasPrefix(site.Commit, word))
		})
	}
}

// With returns the URL of the table with one parameter changed. An empty value removes it.
func (t table) With(key, value string) string {
	query := maps.Clone(t.Query)
	if query.Set(key, value); value == "" {
		query.Del(key)
	}
	return "/?" + query.Encode() + "#sites"
}

// Filtered reports whether any filter is set.
func (t table) Filtered() bool { return slices.ContainsFunc(filters, t.Query.Has) }

type column struct {
	Label, URL string
	Sorted     bool
}

// Column returns a heading that sorts the table.
func (t table) Column(label, order string) column {
	return column{label, t.With("sort", order), t.Query.Get("sort") == order}
}

// choice is a list to filter by.
type choice struct {
	Key, Label string
	Options    []option
}

type option struct {
	Value, Label string
	Selected     bool
}

// Choices offer what the fleet has, and what the URL asks for even if no site has that any more.
func (v fleetView) Choices() []choice {
	choices := []choice{{Key: "state", Label: "State"}, {Key: "phase", Label: "Phase"}, {Key: "version", Label: "Version"}}
	offer := func(c *choice, value, label string) {
		c.Options = append(c.Options, option{value, label, strings.EqualFold(v.Table.Query.Get(c.Key), value)})
	}
	for _, s := range v.States {
		offer(&choices[0], s.Key, s.Label)
	}
	for _, phase := range v.Phases {
		offer(&choices[1], string(phase), string(phase))
	}
	for _, at := range v.Versions {
		offer(&choices[2], at.Version, at.Version)
	}
	if len(v.Hubs) > 0 {
		choices = append(choices, choice{Key: "hub", Label: "Hub"})
	}
	for _, hub := range v.Hubs {
		offer(&choices[3], hub.Name, hub.Name)
	}
	for i, c := range choices {
		if asked := v.Table.Query.Get(c.Key); asked != "" && !slices.ContainsFunc(c.Options, func(o option) bool { return o.Selected }) {
			offer(&choices[i], asked, asked)
		}
	}
	return choices
}

func trueLast(a, b bool) int {
	order := map[bool]int{true: 1}
	return order[a] - order[b]
}
