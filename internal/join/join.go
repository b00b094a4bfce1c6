// Package join makes one answer for the fleet out of those of its hubs. One hub's answer stays as it is.
package join

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
)

// Units returns a list that has each set once. In the list that it is given, the entries of a set are side by side.
func Units(units []contract.Summary) []contract.Summary {
	joined := make([]contract.Summary, 0, len(units))
	for len(units) > 0 {
		n := 1
		for n < len(units) && units[n].UnitID == units[0].UnitID && units[0].Kind != contract.KindSite {
			n++
		}
		joined, units = append(joined, summaries(units[:n])), units[n:]
	}
	return joined
}

func summaries(parts []contract.Summary) contract.Summary {
	if len(parts) == 1 {
		return parts[0]
	}
	all := slices.MinFunc(parts, byProgress)
	if slices.ContainsFunc(parts, func(s contract.Summary) bool { return s.Message != all.Message }) {
		all.Message = onHub(all.Hub, all.Message)
	}
	all.Hub, all.HeldBack, all.Drifted, all.Compliance, all.Outages = "", 0, 0, nil, nil
	for _, s := range parts {
		all.Hubs = append(all.Hubs, contract.OnHub{
			Hub: s.Hub, Phase: s.Phase, Message: s.Message, Commit: s.Commit, Conditions: s.Conditions(), Compliance: s.Compliance,
		})
		all.Stale, all.Stalled, all.Paused = all.Stale || s.Stale, all.Stalled || s.Stalled, all.Paused || s.Paused
		all.HeldBack, all.Drifted = all.HeldBack+s.HeldBack, all.Drifted+s.Drifted
		all.Removed, all.Outages = all.Removed && s.Removed, distinct(all.Outages, s.Outages)
		all.Compliance = total(all.Compliance, s.Compliance)
	}
	if c := all.Compliance; c != nil && all.Reason == contract.ReasonApplied {
		all.Params = message.Applied(c)
		all.Message = message.Of(all.Reason, all.Params)
	}
	return all
}

// byProgress puts first the hub on which most is left to do or to decide.
func byProgress(a, b contract.Summary) int {
	last := []contract.Phase{contract.Propagating, contract.Ready, contract.Deprovisioned}
	if a.Phase == contract.Observed {
		return cmp.Compare(oneIf(a.Observation == contract.Identical), oneIf(b.Observation == contract.Identical))
	}
	return cmp.Compare(slices.Index(last, a.Phase), slices.Index(last, b.Phase))
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func total(sum, more *contract.Compliance) *contract.Compliance {
	if sum == nil || more == nil {
		return cmp.Or(sum, more)
	}
	return &contract.Compliance{
		Clusters: sum.Clusters + more.Clusters, Compliant: sum.Compliant + more.Compliant,
		NonCompliant: contract.Listed(distinct(sum.NonCompliant, more.NonCompliant)),
		Unknown:      contract.Listed(distinct(sum.Unknown, more.Unknown)),
	}
}

// Statuses joins those of one set.
func Statuses(parts []contract.Status) contract.Status {
	if len(parts) == 1 {
		return parts[0]
	}
	all := slices.MinFunc(parts, func(a, b contract.Status) int { return byProgress(a.Summary, b.Summary) })
	all.Incarnation, all.Held, all.Unaccepted, all.Drift = "", nil, nil, nil
	var each []contract.Summary
	for _, s := range parts {
		each = append(each, s.Summary)
		all.Busy, all.Error, all.Refusal = all.Busy || s.Busy, cmp.Or(all.Error, s.Error), cmp.Or(all.Refusal, s.Refusal)
		all.Problems, all.Dropped = distinct(all.Problems, s.Problems), distinct(all.Dropped, s.Dropped)
		all.Replaces = distinct(all.Replaces, s.Replaces)
		all.Held, all.Drift = appendOnHub(all.Held, s.Hub, s.Held), appendOnHub(all.Drift, s.Hub, s.Drift)
		all.Unaccepted = appendOnHub(all.Unaccepted, s.Hub, s.Unaccepted)
	}
	all.Summary = summaries(each)
	return all
}

// Previews joins those of one set, by hub.
func Previews(hubs []contract.Hub, parts []contract.Preview) (all contract.Preview) {
	if len(parts) == 1 {
		return parts[0]
	}
	for i, p := range parts {
		all.Delete, all.Others = distinct(all.Delete, p.Delete), distinct(all.Others, p.Others)
		all.Machines = append(all.Machines, p.Machines...)
		count := fmt.Sprintf("%d of these objects would go", len(p.Delete)+len(p.Others))
		all.Notes = appendOnHub(all.Notes, hubs[i].Name, append([]string{count}, p.Notes...))
	}
	return all
}

// DryRuns joins those of one set, by hub.
func DryRuns(hubs []contract.Hub, parts []contract.DryRun) (all contract.DryRun) {
	if len(parts) == 1 {
		return parts[0]
	}
	var previews []contract.Preview
	for i, run := range parts {
		if run.Refusal != "" {
			return contract.DryRun{UnitID: run.UnitID, Refusal: onHub(hubs[i].Name, run.Refusal)}
		}
		all.UnitID, all.Adopted, all.Pending = run.UnitID, all.Adopted+run.Adopted, appendOnHub(all.Pending, hubs[i].Name, run.Pending)
		if run.Preview != nil {
			previews = append(previews, *run.Preview)
			all.Preview = new(Previews(hubs, previews))
		}
	}
	return all
}

func onHub(hub, text string) string { return "on hub " + hub + ": " + text }

func appendOnHub(list []string, hub string, texts []string) []string {
	for _, text := range texts {
		list = append(list, onHub(hub, text))
	}
	return list
}

// distinct appends to a list what it does not have yet.
func distinct[T comparable](list, more []T) []T {
	list = slices.Clip(list)
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
