package freeze

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
)

// maxEndings bounds the endings that are remembered. A hub that has missed more brings a freeze back, and never loses one.
const maxEndings = 200

// Record is what one hub keeps, or what the hubs share through Temporal. Commands only add to it, so that copies can be
// merged in any order, and neither a hub that was away nor a restored backup lifts a freeze.
type Record struct {
	contract.Freezes
	// Hub is the name of the hub that keeps it, if that has one.
	Hub string `json:"hub,omitempty"`
	// Borrowed are the freezes in Git that only other hubs have read.
	Borrowed []contract.Freeze `json:"borrowed,omitempty"`
	Endings  []Ending          `json:"endings,omitempty"`
	// Heard names, in the shared record, the hubs that have added theirs to it.
	Heard []string `json:"heard,omitempty"`
}

// Ending ends the freezes of a name that are no later than At, unless Git holds them.
type Ending struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
}

// Current returns a copy without what has ended.
func (r Record) Current(now time.Time) Record {
	r.Freezes, r.Heard = Current(r.Freezes, now), slices.Clone(r.Heard)
	r.Endings = slices.Clone(r.Endings[max(0, len(r.Endings)-maxEndings):])
	r.Freezes.Freezes = slices.DeleteFunc(r.Freezes.Freezes, r.ends)
	r.Borrowed = slices.DeleteFunc(slices.Clone(r.Borrowed), func(f contract.Freeze) bool {
		return hasEnded(f.To, now) || r.ends(f) || has(r.Freezes.Freezes, f)
	})
	return r
}

func (r Record) ends(f contract.Freeze) bool {
	return (f.Repo == "" || f.Stale) &&
		slices.ContainsFunc(r.Endings, func(e Ending) bool { return e.Name == f.Name && !f.Since.After(e.At) })
}

func has(freezes []contract.Freeze, f contract.Freeze) bool {
	return slices.ContainsFunc(freezes, func(other contract.Freeze) bool {
		return other.Repo == f.Repo && other.Name == f.Name && sameTerms(other, f)
	})
}

// Reads reports whether the hub has a freeze from its own reading of Git.
func (r Record) Reads(f contract.Freeze) bool { return has(r.Freezes.Freezes, f) }

// All returns every freeze that holds on the hub.
func (r Record) All() contract.Freezes {
	all := r.Freezes
	all.Freezes = slices.Concat(all.Freezes, r.Borrowed)
	return all
}

// Calendar returns them, ready to be asked about the hub's sites.
func (r Record) Calendar(now time.Time) Calendar {
	calendar := CalendarOf(r.All(), now)
	calendar.hub = r.Hub
	return calendar
}

// Obey is the function of that name for a record that is shared.
func (r *Record) Obey(in contract.FreezeInput, by string, now time.Time, siteLabels ...map[string]string) (string, error) {
	// The workers' clocks may differ.
	name := cmp.Or(in.Name, in.Target)
	for _, e := range r.Endings {
		if in.Command == contract.CommandFreeze && (name == "" || e.Name == name) && !now.After(e.At) {
			now = e.At.Add(time.Millisecond)
		}
	}
	if r.Hub != "" {
		if siteLabels = slices.Clone(siteLabels); len(siteLabels) == 0 {
			siteLabels = []map[string]string{nil}
		}
		for i, own := range siteLabels {
			siteLabels[i] = labels.Merge(own, labels.Set{contract.LabelHub: r.Hub})
		}
	}
	all := r.All()
	before := slices.Clone(all.Freezes)
	text, err := Obey(&all, in, by, now, siteLabels...)
	switch {
	case err != nil:
	case in.Command == contract.CommandFreeze:
		r.Freezes.Freezes = append(r.Freezes.Freezes, all.Freezes[len(all.Freezes)-1])
	case in.Command == contract.CommandEndFreeze:
		for _, f := range before {
			if f.Name == name && f.Since.After(now) {
				now = f.Since
			}
		}
		r.Endings = append(r.Endings, Ending{name, now})
	default:
		r.Overrides = all.Overrides
	}
	return text, err
}

// TakeCommands adds the freezes that commands have started and ended elsewhere. It takes no override, since that needs
// an approval, and whoever can reach Temporal can write the shared record.
func (r *Record) TakeCommands(other Record) {
	for _, f := range other.Freezes.Freezes {
		if f.Repo == "" && !has(r.Freezes.Freezes, f) {
			r.Freezes.Freezes = append(r.Freezes.Freezes, f)
		}
	}
	for _, e := range other.Endings {
		if !slices.ContainsFunc(r.Endings, func(own Ending) bool { return own.Name == e.Name && own.At.Equal(e.At) }) {
			r.Endings = append(r.Endings, e)
		}
	}
	slices.SortStableFunc(r.Endings, func(a, b Ending) int { return a.At.Compare(b.At) })
	r.takeEvents(slices.DeleteFunc(slices.Clone(other.Events), func(e contract.Event) bool { return e.Type != contract.EventCommand }))
}

func (r *Record) takeEvents(events []contract.Event) {
	for _, e := range events {
		// Each hub notes a commit at its own time.
		same := func(own contract.Event) bool {
			return own.Text == e.Text && own.Commit == e.Commit && (e.Commit != "" || own.At.Equal(e.At))
		}
		if !slices.ContainsFunc(r.Events, same) {
			r.Events = append(r.Events, e)
		}
	}
	slices.SortStableFunc(r.Events, func(a, b contract.Event) int { return a.At.Compare(b.At) })
}

// Borrow takes the shared record's freezes from Git. One that has left it stays as long as keep says so.
func (r *Record) Borrow(shared Record, keep func(contract.Freeze) bool) {
	r.Borrowed = slices.DeleteFunc(r.Borrowed, func(f contract.Freeze) bool { return !shared.Reads(f) && !keep(f) })
	for _, f := range shared.Freezes.Freezes {
		if f.Repo != "" && !has(r.Borrowed, f) {
			r.Borrowed = append(r.Borrowed, f)
		}
	}
}

// Join returns one list of the freezes that hold on any of the hubs.
func Join(records []Record, now time.Time) contract.Freezes {
	var joined Record
	for _, r := range records {
		for _, f := range r.All().Freezes {
			if !has(joined.Freezes.Freezes, f) {
				joined.Freezes.Freezes = append(joined.Freezes.Freezes, f)
			}
		}
		joined.TakeCommands(r)
		joined.takeEvents(r.Events)
		joined.Overrides = append(joined.Overrides, r.Overrides...)
	}
	return joined.Current(now).Listed().Freezes
}

// Listed returns as much of the record as an answer holds.
func (r Record) Listed() Record {
	r.Freezes.Freezes = r.Freezes.Freezes[:min(len(r.Freezes.Freezes), MaxListed)]
	r.Borrowed = r.Borrowed[:min(len(r.Borrowed), MaxListed-len(r.Freezes.Freezes))]
	r.Overrides = r.Overrides[:min(len(r.Overrides), maxOverrides)]
	return r
}
