package web

import (
	"fmt"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// unitAction returns a command of a unit. A destructive one needs the unit's name typed, and its line leaves that to be typed too.
func unitAction(s contract.Status, command, label, effect string) action {
	page := pageOf(s.Kind, s.Name)
	a := action{
		Key: command, Label: label, Effect: effect, On: s.Summary, Role: contract.RoleFor(command),
		Page: page, Route: page + "/" + command, Line: fmt.Sprintf("ztpflow %s %s %s", s.Kind, command, shellWord(s.Name)),
	}
	if contract.Destructive(command) {
		a.Confirm, a.Line = s.Name, a.Line+" --confirm NAME"
	}
	return a
}

// unitActions returns what a unit would take now.
func unitActions(s contract.Status) (actions []action) {
	add := func(applies bool, a action) {
		if applies {
			actions = append(actions, a)
		}
	}
	switch {
	case s.Phase == contract.Observed:
		return nil
	case s.Phase == contract.Deprovisioned:
		const effect = "Git's definition is applied again. A site is installed anew, which wipes its machines."
		add(s.Deprovision != nil, unitAction(s, contract.CommandReprovision, "Reprovision", effect).advised(!s.Removed))
		return actions
	case s.Move.UnderWay():
		add(!s.Move.Switched(), unitAction(s, contract.CommandAbortMove, "Abort the move", "It is rolled back.").advised(true))
		return actions
	case s.Deprovision != nil:
		add(s.Stalled && len(s.Finalizers) > 0, force(s))
		return actions
	}
	add(s.Paused, unitAction(s, contract.CommandResume, "Resume", "What Git has changed meanwhile is applied.").advised(true))
	add(!s.Paused, unitAction(s, contract.CommandPause, "Pause", "Nothing of it is changed on the hub until it is resumed."))
	if !s.Paused && !s.Removed {
		add(true, unitAction(s, contract.CommandRetry, "Retry", "Its definition is rendered and applied again.").advised(s.Drifted > 0))
		add(s.TrackedBy != "", unitAction(s, contract.CommandAdopt, "Adopt", "It is taken over from "+s.TrackedBy+".").advised(true))
		add(len(s.Unaccepted) > 0, accept(s))
		add(len(s.Dropped) > 0, prune(s))
	}
	add(s.Phase == contract.PendingMove && !s.Paused, move(s))
	if s.Kind == contract.KindSite && !s.Removed {
		actions = append(actions, siteActions(s)...)
	}
	return append(actions, deprovision(s))
}

func siteActions(s contract.Status) (actions []action) {
	if s.Phase == contract.Failed {
		a := unitAction(s, contract.CommandReinstall, "Reinstall", "It is torn down and installed again, which wipes its machines.")
		a.Inputs = []input{
			{Name: "reimaged", Label: "It is image-based, and its disk has been written anew", Value: "true"},
			{Name: "downgradeTo", Label: "The version in Git, if that is lower than it last ran"},
		}
		actions = append(actions, a.advised(true))
	}
	if s.Trouble == contract.TroubleHalfUpgraded && !s.Paused {
		to := s.Params["to"]
		a := upgradeAction(s.Summary, "start", "Follow the update",
			"An upgrade takes up the update to "+to+", and says what it waits for.")
		a.Page, a.Payload, a.Line = pageOf(s.Kind, s.Name), payload(contract.UpgradeRequest{To: to}), a.Line+" --to "+shellWord(to)
		actions = append(actions, a.advised(true))
	}
	if len(s.RemovedNodes) > 0 && s.Removing == "" && !s.Paused {
		node := s.RemovedNodes[0]
		a := unitAction(s, contract.CommandRemoveNode, "Remove a node", "The worker is drained, wiped and deleted.").about(node)
		a.Confirm, a.Line = node, strings.TrimSuffix(a.Line, "NAME")+"NODE"
		actions = append(actions, a.advised(true))
	}
	return append(actions, freezeSite(s.Summary))
}

func accept(s contract.Status) action {
	a := unitAction(s, contract.CommandAccept, "Accept", "These changes are let through, though they could harm a live cluster.")
	a.Payload, a.Line = payload(contract.Command{Replaces: s.Replaces}), a.Line+strings.Repeat(" --replaces SITE", len(s.Replaces))
	a.About = append(a.About, s.Unaccepted...)
	for _, site := range s.Replaces {
		a.About = append(a.About, "it installs over a machine of "+site)
	}
	return a.advised(true)
}

func move(s contract.Status) action {
	a := unitAction(s, contract.CommandMove, "Move", "It is checked, and then moved to hub "+s.MoveTo+". Its machines keep running.")
	a.Payload = payload(contract.Command{To: s.MoveTo})
	a.Line = a.dryRun(" --to " + shellWord(s.MoveTo))
	return a.advised(true)
}

// dryRun is the line of a unit's command with more flags, and with a dry run in place of its confirmation.
func (a action) dryRun(flags string) string {
	return strings.TrimSuffix(a.Line, " --confirm NAME") + flags + " --dry-run"
}

func prune(s contract.Status) action {
	a := unitAction(s, contract.CommandDeprovision, "Prune", "These objects, which Git no longer defines, are deleted from the hub.")
	a.Key, a.Payload = string(contract.ModePrune), payload(contract.Command{Mode: contract.ModePrune})
	a.Line = a.dryRun(" --mode prune")
	for _, object := range s.Dropped {
		a.About = append(a.About, object.String())
	}
	// A status cuts its lists, and no form takes a confirmation for more than it shows.
	if len(s.Dropped) >= contract.MaxListed {
		a.Label = ""
	}
	return a.advised(true)
}

func force(s contract.Status) action {
	a := unitAction(s, contract.CommandForce, "Force",
		"The finalizers are removed from what is being deleted. Whatever their controllers had yet to clean up is left behind.")
	for _, finalizer := range s.Finalizers {
		a.Inputs = append(a.Inputs, input{Name: "finalizers", Label: finalizer, Value: finalizer, List: true})
		a.Line += " --finalizer " + shellWord(finalizer)
	}
	return a.about(s.Message).advised(true)
}

// deprovision has a form only for a site, whose page shows a preview.
func deprovision(s contract.Status) action {
	a := unitAction(s, contract.CommandDeprovision, "", "")
	if a.Line = a.dryRun(""); s.Kind == contract.KindSite {
		a.Label, a.Form = "Deprovision", a.Page+"/deprovision"
	}
	return a.advised(s.Phase == contract.PendingDeprovision)
}
