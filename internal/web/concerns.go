package web

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
)

const (
	// maxNamed is how many of a concern's members are named.
	maxNamed = 6
	// The first openConcerns are in sight, and the rest up to maxConcerns are folded away.
	openConcerns = 8
	maxConcerns  = 100
)

// concern is one cause for which a person is needed, with all that it affects.
type concern struct {
	ID    string
	State *state
	Label string
	Cause string
	Next  string
	// Count is of things called Noun. Members names the first few.
	Count   int
	Noun    string
	Members []link
	// Since is when the first of them entered its phase.
	Since time.Time
}

// link has no URL if it is to something that has no page.
type link struct{ Text, URL string }

var nouns = map[contract.Kind]string{
	contract.KindSite: "site", contract.KindPolicySet: "policy set", contract.KindResources: "resource folder",
}

// concerns groups by state, noun and cause.
type concerns map[string]*concern

func (cs concerns) add(like concern, member link) *concern {
	like.ID = idOf(like.Label, like.Noun, like.Cause)
	c := cmp.Or(cs[like.ID], &like)
	cs[c.ID] = c
	if c.Count++; c.Count <= maxNamed && member.Text != "" {
		c.Members = append(c.Members, member)
	}
	if c.Since.IsZero() || !like.Since.IsZero() && like.Since.Before(c.Since) {
		c.Since = like.Since
	}
	return c
}

// concernsOf returns what needs a person, the most urgent first, and tells each unit which concern it is in.
func concernsOf(o *overview) []*concern {
	cs := concerns{}
	for _, repo := range o.Repos {
		cs.addRepo(repo.Value)
	}
	for _, rollout := range o.Rollouts {
		if s := rolloutState(rollout.Phase); s != stateWorking {
			cs.add(concern{State: s, Label: "Rollout waits", Noun: "rollout", Cause: rollout.Message, Since: rollout.Since},
				link{rollout.Name, pageOf(contract.KindRollout, rollout.Name)})
		}
	}
	lone := map[*concern]*line{}
	for _, unit := range slices.Concat(o.Sites, o.Sets) {
		if unit.State.needsPerson() {
			c := cs.addUnit(unit)
			unit.concern, lone[c] = c.ID, unit
		}
	}
	var list []*concern
	for _, c := range cs {
		if c.Count == 1 && lone[c] != nil {
			c.Cause = cmp.Or(conditionOf(lone[c]), lone[c].Message)
		}
		list = append(list, c)
	}
	slices.SortFunc(list, func(a, b *concern) int {
		return cmp.Or(cmp.Compare(urgency(a.State), urgency(b.State)), cmp.Compare(b.Count, a.Count),
			cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.ID, b.ID))
	})
	return list
}

func urgency(s *state) int { return slices.Index(states, s) }

func (cs concerns) addRepo(repo contract.RepoStatus) {
	if repo.Error != "" {
		cs.add(concern{State: stateFailed, Label: "Sync failed", Noun: "repo", Cause: repo.Error,
			Next: "No push reaches the fleet until this is fixed. Nothing is deleted."}, link{Text: repo.Name})
	}
	for _, problem := range contract.Errors(repo.Problems) {
		place := problem.File
		if place != "" && problem.Line > 0 {
			place += fmt.Sprint(":", problem.Line)
		}
		cause := contract.Problem{Field: problem.Field, Cause: problem.Cause}
		cs.add(concern{State: stateStale, Label: "File with an error", Noun: "file", Cause: cause.String(),
			Next: cmp.Or(sentence(problem.Fix), stateStale.next)}, link{Text: place})
	}
}

func (cs concerns) addUnit(unit *line) *concern {
	like := concern{State: unit.State, Label: unit.State.Label, Noun: nouns[unit.Kind], Next: adviceOf(unit.Summary, unit.State)}
	if unit.State == stateTrouble {
		like.Label = sentence(string(unit.Trouble))
	}
	like.Cause = sharedCause(unit)
	member := link{unit.Name, unit.URL()}
	if unit.Upgrade.Stalled {
		member.URL = pageOf(contract.KindUpgrade, unit.Name)
	}
	// These are conditions, of which a list does not say when they began.
	if !slices.Contains([]*state{stateStale, stateDiffers, stateOffline, stateHeld, stateTrouble}, unit.State) {
		like.Since = unit.Since
	}
	return cs.add(like, member)
}

// conditionOf returns the cause of a state that the unit's reason does not explain, or "".
func conditionOf(unit *line) string {
	switch unit.State {
	case stateRemoved:
		return "gone from Git, and nothing has been deleted"
	case stateStale:
		return cmp.Or(unit.Params["problem"], "the definition in Git cannot be used")
	case stateHeld:
		if unit.HeldBack > 0 {
			return "a change in Git is held back"
		}
		return "it differs on the hub, and was not reverted"
	case stateDiffers:
		if unit.Observation == contract.Differs {
			return "differs between Git and the hub"
		}
		return string(unit.Observation)
	default:
		return ""
	}
}

// sharedCause is the same for all units that have one reason, with parameters that differ only in naming each.
func sharedCause(unit *line) string {
	if cause := conditionOf(unit); cause != "" || unit.Reason == "" {
		return generalize(cmp.Or(cause, unit.Message), unit.UnitID)
	}
	params := contract.Params{}
	for name, value := range unit.Params {
		params[name] = cmp.Or(placeholders[name], generalize(value, unit.UnitID))
	}
	delete(params, "problem")
	return message.Of(unit.Reason, params)
}

// placeholders stand for the parameters that are no part of a cause.
var placeholders = map[string]string{"commit": "‹commit›", "place": "‹n›", "node": "‹host›"}

// particulars are what differs between sites with one cause, in the words of a hub or a cluster.
var particulars = []struct {
	pattern *regexp.Regexp
	general string
}{
	{regexp.MustCompile(`(BareMetalHost|Agent) [^\s/]+/[^\s:;,]+`), "$1 ‹host›"},
	{regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?`), "‹time›"},
	{regexp.MustCompile(`\b[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b`), "‹id›"},
	{regexp.MustCompile(`\b(\d{1,3}(\.\d{1,3}){3}|[[:xdigit:]]{1,4}(::?[[:xdigit:]]{1,4}){3,7}|` +
		`[[:xdigit:]:]*[[:xdigit:]]::[[:xdigit:]:]*[[:xdigit:]])\b`), "‹address›"},
}

// generalize takes out of a text what names the unit or its machines.
func generalize(text string, unit contract.UnitID) string {
	for _, particular := range particulars {
		text = particular.pattern.ReplaceAllString(text, particular.general)
	}
	return replaceWord(text, unit.Name, "‹"+nouns[unit.Kind]+"›")
}

// replaceWord leaves a word alone where it is part of a longer one, as oslo-1 is of oslo-12.
func replaceWord(text, word, with string) string {
	joins := func(i int) bool {
		return i >= 0 && i < len(text) && ('a' <= text[i]|0x20 && text[i]|0x20 <= 'z' || '0' <= text[i] && text[i] <= '9')
	}
	var b strings.Builder
	for i := 0; i < len(text); {
		if word != "" && strings.HasPrefix(text[i:], word) && !joins(i-1) && !joins(i+len(word)) {
			b.WriteString(with)
			i += len(word)
		} else {
			b.WriteByte(text[i])
			i++
		}
	}
	return b.String()
}

// Shown returns the concerns that the page lists.
func (o *overview) Shown() []*concern { return o.Concerns[:min(len(o.Concerns), maxConcerns)] }

// Open returns those of them that are in sight.
func (o *overview) Open() []*concern { return o.Concerns[:min(len(o.Concerns), openConcerns)] }

// Folded returns the others.
func (o *overview) Folded() []*concern { return o.Shown()[len(o.Open()):] }

// Complete reports whether everything that could need a person was read.
func (o *overview) Complete() bool {
	return len(o.Gaps)+len(o.Outages) == 0 && !slices.ContainsFunc(o.Repos, func(r repoReading) bool { return r.Err != nil })
}
