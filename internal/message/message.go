// Package message words a reason code and its parameters as a sentence. No workflow decides anything
// by a sentence, so any of them can be reworded.
package message

import (
	"os"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// sentences holds the clauses of each reason. A clause is left out if it names a parameter that is
// not set. ${?name} asks for one and ${!name} for its absence, and neither prints anything. ${name:one:many} follows a
// count with the words that suit it.
var sentences = map[contract.Reason][]string{
	contract.ReasonAwaitingDefinition:   {"waiting for its definition from Git"},
	contract.ReasonHandedOver:           {"${detail}"},
	contract.ReasonReadingLedger:        {"reading its ledger on the hub"},
	contract.ReasonApplying:             {"applying commit ${commit}"},
	contract.ReasonNotApplied:           {"not applied yet"},
	contract.ReasonInvalidDefinition:    {"cannot be rendered: ${detail}"},
	contract.ReasonMissingPrerequisites: {"${detail}"},
	contract.ReasonFrozen:               {"${detail}", "; after that it will ${change}"},
	contract.ReasonAwaitingAdoption:     {"${detail}"},
	contract.ReasonRemovedFromGit: {
		"gone from Git, and nothing has been deleted; put it back, ",
		"or confirm with `ztpflow ${kind} deprovision ${name} --confirm ${name}`",
	},
	contract.ReasonNothingOnHub:     {"gone from Git, with nothing on the hub; defining it again provisions it"},
	contract.ReasonWritingTombstone: {"recording the confirmation on the hub, before anything is deleted"},
	contract.ReasonAwaitingWrite:    {"waiting for a write that was already under way to end"},
	contract.ReasonTearingDown:      {"${!detail}starting to detach", "${detail}"},
	contract.ReasonDeleted: {
		"deleted from the hub", "${?site}; its machines were not wiped by ztpflow, and an installed cluster keeps running",
		"; ${detail}", stillInGit,
	},
	contract.ReasonWiped:             {"deleted from the hub, with a wipe", "; ${detail}", stillInGit},
	contract.ReasonReleased:          {"released: its objects stay on the hub, without the marks of ztpflow", "; ${detail}", stillInGit},
	contract.ReasonClearingTombstone: {"recording on the hub that it may be applied again"},

	contract.ReasonPropagating: {"${detail}"},
	contract.ReasonApplied: {
		"applied", "${?unplaced}; placed on no cluster", "; clusters that comply: ${compliant} of ${clusters}",
		"; not compliant: ${nonCompliant}", "; no verdict from: ${unknown}",
	},

	contract.ReasonQueued:              {"waiting for other installs to end; it joined the queue as number ${place}"},
	contract.ReasonNoClusterDeployment: {"${detail}"},
	contract.ReasonInstalling: {
		"waiting for TALM to make ${awaitsTALM} for accelerated ZTP, which it does once a policy is placed on the cluster; ",
		"${detail}", unaccelerated,
	},
	contract.ReasonInstallFailed:   {"${detail}"},
	contract.ReasonReadingPolicies: {"rollout ${rollout}: ", "working out which policies the site should get"},
	contract.ReasonAwaitingPolicy:  {"rollout ${rollout}: ", "${detail}"},
	contract.ReasonConfigurationPaused: {
		"paused, and ztpflow enforces no policy",
		"${?talm}; a pause does not stop TALM, which enforces them until it labels the cluster ztp-done or times out",
	},
	contract.ReasonAvailable: {
		"${!inherited}installed, configured and available",
		"${?inherited}installed and available; it was running before it became a site, so only a rollout enforces its policies",
		unaccelerated,
	},
	contract.ReasonNotImported: {
		"installed, and not imported: Git defines no ManagedCluster, so it gets no policy", "; ${detail}", unaccelerated,
	},
	contract.ReasonUnavailable:   {"installed and configured", "; ${detail}"},
	contract.ReasonWorkerJoining: {"installed and configured", "; ${detail}"},
	contract.ReasonHalfUpgraded: {
		"its update to ${to} has begun and not completed, and no upgrade follows it; ",
		"`ztpflow upgrade start ${name} --to ${to}` takes it up", "; ${detail}",
	},
	contract.ReasonRemovingNode: {"${!detail}removing node ${node}", "${detail}"},
	contract.ReasonDefinedElsewhere: {
		"Git defines it under hub ${to}, and neither hub has been changed; put it back, ",
		"or confirm with `ztpflow site move ${name} --to ${to} --confirm ${name}`", "; ${detail}",
	},
	contract.ReasonMoving:   {"moving to hub ${to}, at the step ${step}", ", since ${failure}", "; ${detail}"},
	contract.ReasonArriving: {"moved to hub ${to}, which has yet to apply its definition"},

	contract.ReasonReadingCluster:     {"reading the cluster"},
	contract.ReasonAwaitingCluster:    {"${detail}"},
	contract.ReasonClusterUnreachable: {"${?stalled}stalled: ", "the cluster cannot be read: ${detail}", "; before that, ${before}"},
	contract.ReasonRebooting:          {"the cluster is silent, as it is while it reboots", "; before that, ${before}"},
	contract.ReasonChangingCluster:    {"about to ${change}"},
	contract.ReasonUpgradePaused:      {"paused; on `resume` it will ${change}"},

	contract.ReasonChoosingSites:    {"choosing the sites"},
	contract.ReasonAwaitingRollouts: {"${!detail}looking at the rollouts that come first", "${detail}"},
	contract.ReasonRunningSites: {
		"${sites:site is:sites are} under way", "; the next window opens at ${nextWindow}", "; ${capped:waits:wait} for a neighbour",
		"; ${frozen:waits:wait} for ${freeze}", "; ${busy:is:are} busy with another rollout or an upgrade",
	},
	contract.ReasonCanariesDone: {
		"${!unproven}the canaries are done", "${unproven} of the canaries did not succeed, which was accepted",
		"; `approve` starts the rest", "${?byOther}, and must come from someone other than the starter",
	},
	contract.ReasonRolloutPaused: {"no site starts until `resume`", "${?preparing}, except to be prepared"},
	contract.ReasonRolloutHalted: {
		"${detail}", "; `retry-failed` runs the ${retry} sites again, and `resume` goes on without them", "${!retry}; `resume` goes on",
	},
	contract.ReasonPoliciesChanged: {
		"${detail}; nothing of that is enforced; revert it, or `resume` to deliver it to every site", "${?canaries}, canaries first",
	},
	contract.ReasonAwaitingStalled: {"every site has started; waiting for the ${stalled} stalled, which may yet succeed"},
	contract.ReasonFollowingUpgrades: {
		"${detail}; following the upgrades that cannot be undone (${sites} left); `ztpflow upgrade abort SITE` stops following one",
	},
	contract.ReasonSitesFailed: {
		"${failed:site has:sites have} failed and ${stalled:is:are} stalled; ",
		"`retry-failed` runs the failed ones again, and `abort` closes the rollout",
	},
	contract.ReasonWithdrawing: {"${detail}; waiting for ${sites:site:sites} to withdraw"},

	contract.ReasonRecordingOutcome: {"${detail}", stillUpgrading, "; waiting for the hub, to record that"},
	contract.ReasonEnded:            {"${detail}", stillUpgrading},
	contract.ReasonTerminated:       {"${detail}"},
}

const (
	stillInGit     = "${?inGit}; Git still defines it, and only `reprovision` applies it again"
	unaccelerated  = "${?unaccelerated}; the install is not accelerated, since it has no manifests from TALM"
	stillUpgrading = "; ${stalled:site is in an upgrade:sites are in upgrades} that cannot be undone, and will go on"
	// Restored ends the message of a rollout or an upgrade that learnt from the hub why it must stop.
	Restored = " (known from the hub: Temporal's data has been restored from an older backup)"
)

// Of returns the sentence of a reason.
func Of(reason contract.Reason, params contract.Params) string {
	return expand(params, sentences[reason]...) + expand(params, "; stale: ${problem}",
		"; the sites of hub ${hubs} wait, since ${hubCause}", "${?restored}"+Restored, "; trying again after an error: ${error}")
}

func expand(params contract.Params, clauses ...string) string {
	var text strings.Builder
	for _, clause := range clauses {
		complete := true
		clause = os.Expand(clause, func(placeholder string) string {
			placeholder, words, counted := strings.Cut(placeholder, ":")
			name := strings.TrimLeft(placeholder, "?!")
			complete = complete && (params[name] == "") == (placeholder[0] == '!')
			if name != placeholder {
				return ""
			}
			if one, many, _ := strings.Cut(words, ":"); counted && params[name] == "1" {
				return "1 " + one
			} else if counted {
				return params[name] + " " + many
			}
			return params[name]
		})
		if complete {
			text.WriteString(clause)
		}
	}
	return text.String()
}

// Applied returns the parameters of contract.ReasonApplied for a set with that compliance, which is nil if it has no policy.
func Applied(c *contract.Compliance) contract.Params {
	switch {
	case c == nil:
		return contract.Params{}
	case c.Clusters == 0:
		return contract.Params{"unplaced": "true"}
	}
	params := contract.Params{"compliant": strconv.Itoa(c.Compliant), "clusters": strconv.Itoa(c.Clusters)}
	if len(c.NonCompliant) > 0 {
		params["nonCompliant"] = strings.Join(c.NonCompliant, ", ")
	}
	if len(c.Unknown) > 0 {
		params["unknown"] = strings.Join(c.Unknown, ", ")
	}
	return params
}

// WouldMove says what a change does to a site that it puts under another hub.
func WouldMove(site, from, to string) string {
	return "it goes from hub " + from + " to hub " + to + ", so neither is changed until `ztpflow site move " + site + " --to " + to + "`"
}
