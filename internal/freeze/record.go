package freeze

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// These keep the record within what a payload holds.
const (
	maxEvents    = 50
	maxOverrides = 100
	// MaxListed bounds the freezes by command, and those in one answer.
	MaxListed = 50
)

// Current returns a copy of the record without what has ended, and with no list that is nil.
func Current(record contract.Freezes, now time.Time) contract.Freezes {
	current := contract.Freezes{Freezes: []contract.Freeze{}, Overrides: []contract.FreezeOverride{}}
	for _, f := range record.Freezes {
		if !hasEnded(f.To, now) {
			current.Freezes = append(current.Freezes, f)
		}
	}
	for _, o := range record.Overrides {
		if !hasEnded(o.To, now) {
			current.Overrides = append(current.Overrides, o)
		}
	}
	slices.SortStableFunc(current.Freezes, func(a, b contract.Freeze) int { return a.From.Compare(b.From) })
	current.Events = append([]contract.Event{}, record.Events[max(0, len(record.Events)-maxEvents):]...)
	return current
}

// Commit is what one commit says of its repository's freezes.
type Commit struct {
	Repo, ID, Author string
	Files            []File
	// Hides reports whether a freeze that was in the named file may be missing only because of a mistake.
	Hides func(file string) bool
}

// Follow makes the repository's freezes those of a commit, and returns what changed. An error in Git lifts none.
func Follow(record *contract.Freezes, c Commit, now time.Time) (events []contract.Event) {
	note := func(text, reason string) {
		event := contract.Event{At: now, Type: contract.EventCommit, Text: text, Commit: c.ID, By: c.Author, Reason: reason}
		events = append(events, event)
	}
	// A broken Freeze may be any of them under a new name.
	broken := slices.ContainsFunc(c.Files, func(f File) bool { return !f.Valid() })
	var kept []contract.Freeze
	for _, was := range record.Freezes {
		i := slices.IndexFunc(c.Files, func(f File) bool { return f.Name == was.Name && f.Valid() })
		switch {
		case was.Repo != c.Repo:
		case i >= 0 && sameTerms(was, c.Files[i].Freeze):
			was.File, was.Reason, was.Stale = c.Files[i].File, c.Files[i].Reason, false
		case i >= 0 && !hasEnded(c.Files[i].To, now):
			continue
		case i < 0 && (broken || c.Hides(was.File)):
			was.Stale = true
		default:
			note("ended the freeze "+was.Name, "")
			continue
		}
		kept = append(kept, was)
	}
	for _, file := range c.Files {
		known := slices.ContainsFunc(kept, func(f contract.Freeze) bool { return f.Repo == c.Repo && f.Name == file.Name })
		if f := file.Freeze; file.Valid() && !known && !hasEnded(f.To, now) {
			f.Repo, f.By, f.Since = c.Repo, c.Author, now
			kept = append(kept, f)
			note(describe(f), f.Reason)
		}
	}
	record.Freezes, record.Events = kept, append(record.Events, events...)
	return events
}

func sameTerms(a, b contract.Freeze) bool {
	return a.From.Equal(b.From) && a.To.Equal(b.To) && slices.Equal(a.Selectors, b.Selectors)
}

func describe(f contract.Freeze) string {
	text := fmt.Sprintf("set the freeze %s, from %s", f.Name, f.From.Format(time.RFC3339))
	if !f.To.IsZero() {
		text += " to " + f.To.Format(time.RFC3339)
	}
	return contract.ClipTo(text+", on "+cmp.Or(strings.Join(f.Selectors, " and on "), "every site"), maxReason)
}

// Check says what is wrong with a command, whatever the record holds.
func Check(in contract.FreezeInput) error {
	starts, ends, lasts := in.Command == contract.CommandFreeze, in.Command == contract.CommandEndFreeze, in.For != "" || !in.To.IsZero()
	switch {
	case !starts && !ends && in.Command != contract.CommandOverrideFreeze:
		return fmt.Errorf("%.60q is not a command about freezes", in.Command)
	case !starts && (in.Name != "" || in.Selectors != nil):
		return errors.New("only a new freeze takes a name or selectors")
	case len(in.Reason) > maxReason || len(in.By) > maxReason:
		return fmt.Errorf("reason and by may each be %d bytes at most", maxReason)
	case ends && lasts:
		return errors.New("a freeze ends at once; leave out `for` and `to`")
	case !ends && strings.TrimSpace(in.Reason) == "":
		return errors.New("the reason is missing; say why, for those who find their work held or let through")
	case in.For != "" && contract.Duration(in.For) <= 0:
		return fmt.Errorf("%.60q is not a duration such as 45m or 4h", in.For)
	case in.For != "" && !in.To.IsZero():
		return errors.New("give `for` or `to`, and not both")
	case !starts && !ends && !lasts:
		return errors.New("an override needs an end; give `for` or `to`")
	case !starts:
		return checkName(in.Target)
	}
	err := cmp.Or(checkName(cmp.Or(in.Name, "unnamed")), checkSize(in.Selectors))
	for _, text := range in.Selectors {
		err = cmp.Or(err, checkSelector(text))
	}
	return err
}

// Obey carries out a command that has passed Check, in the name of by. It returns what it did, or why it refuses.
// For an override, siteLabels are those of the site.
func Obey(record *contract.Freezes, in contract.FreezeInput, by string, now time.Time, siteLabels ...map[string]string) (string, error) {
	to := in.To.UTC()
	if in.For != "" {
		to = now.Add(contract.Duration(in.For))
	}
	if hasEnded(to, now) {
		return "", fmt.Errorf("%s has passed; give a later time", to.Format(time.RFC3339))
	}
	switch in.Command {
	case contract.CommandFreeze:
		return start(record, contract.Freeze{
			Name: in.Name, From: now, To: to, Selectors: in.Selectors, Reason: in.Reason, By: by, Since: now,
		})
	case contract.CommandEndFreeze:
		return end(record, in.Target)
	default:
		return override(record, contract.FreezeOverride{Site: in.Target, Since: now, To: to, By: by, Reason: in.Reason}, siteLabels)
	}
}

func start(record *contract.Freezes, f contract.Freeze) (string, error) {
	taken := func(name string) bool {
		return slices.ContainsFunc(record.Freezes, func(other contract.Freeze) bool { return other.Name == name })
	}
	byCommand := slices.DeleteFunc(slices.Clone(record.Freezes), func(other contract.Freeze) bool { return other.Repo != "" })
	switch {
	case taken(f.Name):
		return "", fmt.Errorf("there is a freeze named %s already; choose another name, or give none", f.Name)
	case len(byCommand) >= MaxListed:
		return "", fmt.Errorf("there are %d freezes by command already; end one first", MaxListed)
	case f.Name == "":
		base := "emergency-" + f.From.Format("0102-1504")
		f.Name = base
		for n := 2; taken(f.Name); n++ {
			f.Name = fmt.Sprintf("%s-%d", base, n)
		}
	}
	record.Freezes = append(record.Freezes, f)
	return describe(f), nil
}

func end(record *contract.Freezes, name string) (string, error) {
	i := slices.IndexFunc(record.Freezes, func(f contract.Freeze) bool { return f.Name == name && (f.Repo == "" || f.Stale) })
	if i >= 0 {
		record.Freezes = slices.Delete(record.Freezes, i, i+1)
		return "ended the freeze " + name, nil
	}
	for _, f := range record.Freezes {
		if f.Name == name {
			return "", fmt.Errorf("the freeze %s is in Git; change or remove %s in repository %s, or let one site out with "+
				"`ztpflow freeze override SITE`", name, f.File, f.Repo)
		}
	}
	return "", fmt.Errorf("there is no freeze named %s; `ztpflow freeze list` has the names", name)
}

func override(record *contract.Freezes, o contract.FreezeOverride, siteLabels []map[string]string) (string, error) {
	var names []string
	for _, span := range CalendarOf(contract.Freezes{Freezes: record.Freezes}, o.Since).Of(o.Site, siteLabels...) {
		if !span.From.After(o.Since) {
			names = append(names, span.Name)
		}
	}
	others := slices.DeleteFunc(slices.Clone(record.Overrides), func(other contract.FreezeOverride) bool { return other.Site == o.Site })
	switch {
	case len(names) == 0:
		return "", fmt.Errorf("no freeze holds %s now", o.Site)
	case len(others) >= maxOverrides:
		return "", fmt.Errorf("%d sites are let out already; narrow the freeze instead", maxOverrides)
	}
	record.Overrides = append(others, o)
	text := fmt.Sprintf("let %s out of the freeze %s until %s", o.Site, strings.Join(names, " and "), o.To.Format(time.RFC3339))
	return contract.ClipTo(text, maxReason), nil
}
