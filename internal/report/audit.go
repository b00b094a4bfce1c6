package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var daysOrWeeks = regexp.MustCompile(`^(\d{1,4})([dw])$`)

// ParseSince reads a span before now, such as "30d" or "12h", or a time. A date begins in UTC.
func ParseSince(text string, now time.Time) (time.Time, error) {
	if parts := daysOrWeeks.FindStringSubmatch(text); parts != nil {
		n, _ := strconv.Atoi(parts[1])
		return now.AddDate(0, 0, -n*map[string]int{"d": 1, "w": 7}[parts[2]]), nil
	}
	if span, err := time.ParseDuration(text); err == nil && span > 0 {
		return now.Add(-span), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is no span or time; give one such as 30d, 12h, 2027-03-01 or 2027-03-01T08:00:00Z", text)
}

// Asks reports whether an audit lists an event. What a site does by itself is in its history only.
func Asks(request contract.AuditRequest, e contract.Event) bool {
	byItself := e.Type == contract.EventPhase || e.Type == contract.EventEnforcement
	return !byItself && !e.At.Before(request.Since) && (!request.Destructive || contract.Destructive(e.Command))
}

// EventsOf returns what an audit asks for of a unit's history, which unreadable may say could not be read.
func EventsOf(unit contract.UnitID, history contract.History, unreadable error, request contract.AuditRequest) wire.UnitEvents {
	found := wire.UnitEvents{Unit: unit}
	if unreadable != nil {
		found.Gap = contract.Clip(unreadable.Error())
		return found
	}
	var commit string
	for _, e := range history.Events {
		if commit = cmp.Or(e.Commit, commit); Asks(request, e) {
			e.Commit, e.Policies = commit, nil
			found.Events = append(found.Events, e)
		}
	}
	// A full history drops its oldest events, and the destructive ones last.
	harmless := func(e contract.Event) bool { return !contract.Destructive(e.Command) }
	first := slices.IndexFunc(history.Events, func(e contract.Event) bool { return request.Destructive || harmless(e) })
	onlyOthersWent := request.Destructive &&
		slices.ContainsFunc(history.Events[:len(history.Events)*3/4], harmless)
	if history.Omitted > 0 && !onlyOthersWent && first >= 0 && history.Events[first].At.After(request.Since) {
		found.Gap = fmt.Sprintf("the history of %s is full, and lacks events from before %s; the server's log has them",
			unit, history.Events[first].At.UTC().Format(time.RFC3339))
	}
	return found
}

// OfRollout returns who started a rollout, and its commands.
func OfRollout(s contract.RolloutStatus) (events []contract.AuditEvent) {
	if s.Phase == contract.RolloutRefused {
		return nil
	}
	all := slices.Clone(s.Commands)
	// The status shows some things that are not among the commands, such as a pause by the failure budget.
	add := func(at time.Time, command, text, by, reason string) {
		if !slices.ContainsFunc(s.Commands, func(e contract.Event) bool { return e.Command == command }) {
			name, selfDeclared := strings.CutSuffix(by, contract.SelfDeclaredMark)
			all = append(all, contract.Event{
				At: at, Type: contract.EventCommand, Command: command, Text: text, By: name, SelfDeclared: selfDeclared, Reason: reason,
			})
		}
	}
	add(s.Started, "start", fmt.Sprintf("start, for %d sites", s.Total), s.By, s.Purpose)
	if ok := s.Approved; ok != nil {
		add(ok.At, contract.CommandApprove, contract.CommandApprove, ok.By, ok.Reason)
	}
	switch s.Phase {
	case contract.RolloutAborted, contract.RolloutAborting:
		add(s.Since, contract.CommandAbort, s.Message, "", "")
	case contract.RolloutPaused:
		add(s.Since, contract.CommandPause, s.Message, "", "")
	}
	for _, e := range all {
		if e.Rollout, e.Run = s.Name, s.Run; len(s.Policies) > 0 {
			e.Commit = s.Policies[0].Commit
		}
		events = append(events, contract.AuditEvent{UnitID: contract.UnitID{Kind: contract.KindRollout, Name: s.Name}, Event: e})
	}
	return events
}

// InOrder sorts events by time. It keeps one of each, since a site that has moved has its history on two hubs.
func InOrder(events []contract.AuditEvent) []contract.AuditEvent {
	compare := func(a, b contract.AuditEvent) int {
		order := cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Text, b.Text))
		if a.Kind == contract.KindSite {
			return order
		}
		return cmp.Or(order, cmp.Compare(a.Hub, b.Hub))
	}
	slices.SortStableFunc(events, compare)
	events = slices.CompactFunc(events, func(a, b contract.AuditEvent) bool { return compare(a, b) == 0 })
	return append([]contract.AuditEvent{}, events...)
}
