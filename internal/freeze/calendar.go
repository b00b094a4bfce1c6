// Package freeze says when ztpflow may not change a site: it reads a Freeze in Git, keeps the record of all freezes, and tells
// which of them hold a site. It is pure.
package freeze

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
)

// Calendar is the freezes, ready to be asked about many sites.
type Calendar struct {
	freezes   []chooser
	overrides []contract.FreezeOverride
	// hub is the name of the sites' hub, if it has one.
	hub string
}

type chooser struct {
	contract.Freeze
	// selectors are empty if it chooses every site.
	selectors []labels.Selector
}

// CalendarOf leaves out what has ended by now.
func CalendarOf(record contract.Freezes, now time.Time) Calendar {
	c := Calendar{overrides: record.Overrides}
	for _, f := range record.Freezes {
		if hasEnded(f.To, now) {
			continue
		}
		compiled := chooser{Freeze: f}
		for _, text := range f.Selectors {
			selector, err := labels.Parse(text)
			if err != nil {
				// Somebody has edited the record, and a mistake must not lift a freeze.
				selector = labels.Everything()
			}
			compiled.selectors = append(compiled.selectors, selector)
		}
		c.freezes = append(c.freezes, compiled)
	}
	return c
}

func hasEnded(to, now time.Time) bool { return !to.IsZero() && !now.Before(to) }

// Empty reports whether no freeze is in force or to come.
func (c Calendar) Empty() bool { return len(c.freezes) == 0 }

// Of returns the times in which a site is frozen, by any of the sets of labels that it has or is about to get.
func (c Calendar) Of(site string, labelSets ...map[string]string) (spans Spans) {
	for _, f := range c.freezes {
		if !f.chooses(site, c.hub, labelSets) {
			continue
		}
		span := Span{Name: f.Name, Reason: f.Reason, From: f.From, To: f.To}
		for _, o := range c.overrides {
			if o.Site == site && !f.Since.After(o.Since) && !f.From.After(o.Since) && o.To.After(span.From) {
				span.From = o.To
			}
		}
		if !hasEnded(span.To, span.From) {
			spans = append(spans, span)
		}
	}
	return spans
}

func (f chooser) chooses(site, hub string, labelSets []map[string]string) bool {
	if len(labelSets) == 0 {
		labelSets = []map[string]string{nil}
	}
	return len(f.selectors) == 0 || slices.ContainsFunc(labelSets, func(own map[string]string) bool {
		// The hub gives each cluster this label, and a site that is not there yet must be found by it too.
		all := labels.Merge(own, labels.Set{"name": site})
		if hub != "" {
			all[contract.LabelHub] = hub
		}
		return slices.ContainsFunc(f.selectors, func(s labels.Selector) bool { return s.Matches(all) })
	})
}

// Span is the time for which one freeze holds a site. To is zero if it has no end.
type Span struct {
	Name, Reason string
	From, To     time.Time
}

// String says which freeze it is and how long it lasts, such as "the freeze winter (peak season) until 2031-01-05T00:00:00Z".
func (s Span) String() string {
	text := "the freeze " + s.Name
	if s.Reason != "" {
		text += " (" + contract.ClipTo(s.Reason, 200) + ")"
	}
	if s.To.IsZero() {
		return text + " until `ztpflow freeze end " + s.Name + "`"
	}
	return text + " until " + s.To.UTC().Format(time.RFC3339)
}

// Spans are those of one site.
type Spans []Span

// At returns the span that holds at a time, or nil.
func (s Spans) At(now time.Time) *Span { return s.During(now, 0) }

// During returns the span that ends last of those that work of some length would run into, or nil.
func (s Spans) During(from time.Time, length time.Duration) (last *Span) {
	for i, span := range s {
		begun := !span.From.After(from) || span.From.Before(from.Add(length))
		if begun && !hasEnded(span.To, from) && (last == nil || !last.To.IsZero() && !hasEnded(span.To, last.To)) {
			last = &s[i]
		}
	}
	return last
}
