package spokes

import (
	"fmt"
	"slices"
	"strings"
)

// graceSteps stands for the half hour or more that the version operator allows a slow or degraded operator.
const graceSteps = 20

func (c *cluster) complete() {
	finished, latest := now(), &c.version.Status.History[0]
	latest.State, latest.CompletionTime = "Completed", &finished
	c.completed, c.updating = c.desired, false
}

func (c *cluster) publishVersion() {
	cs := &c.version.Status.Conditions
	cs.set("Available", !c.agent.booted.starting, "", "Done applying "+c.completed.String())
	if reason, message := c.notUpgradeable(); reason != "" {
		cs.set("Upgradeable", false, reason, message)
	} else {
		cs.remove("Upgradeable")
	}
	level := c.level()
	failing := c.failing(level)
	cs.put(failing)
	switch {
	case c.updating && failing.Status == "True":
		cs.set("Progressing", true, failing.Reason, fmt.Sprintf("Unable to apply %s: %s", c.desired, failing.Message))
	case c.updating:
		cs.set("Progressing", true, "", c.progress(level))
	case failing.Status == "True":
		cs.set("Progressing", false, failing.Reason, fmt.Sprintf("Error while reconciling %s: %s", c.desired, failing.Message))
	default:
		cs.set("Progressing", false, "", "Cluster version is "+c.desired.String())
	}
}

// failing looks only at the run level that has been reached.
func (c *cluster) failing(level []*operator) condition {
	overdue := func(o *operator) bool { return !c.updating || o.steps >= graceSteps }
	if names := namesOf(level, func(o *operator) bool { return c.whyUnavailable(o) != "" }); names != "" {
		message := subject(names) + " not available"
		return condition{Type: "Failing", Status: "True", Reason: "ClusterOperatorNotAvailable", Message: message}
	}
	if names := namesOf(level, func(o *operator) bool { return overdue(o) && c.whyDegraded(o) != "" }); names != "" {
		return condition{Type: "Failing", Status: "True", Reason: "ClusterOperatorDegraded", Message: subject(names) + " degraded"}
	}
	if names := namesOf(level, overdue); names != "" {
		message := "waiting on " + names + " over 30 minutes which is longer than expected"
		return condition{Type: "Failing", Status: "Unknown", Reason: "SlowClusterOperator", Message: message}
	}
	return condition{Type: "Failing", Status: "False"}
}

func (c *cluster) progress(level []*operator) string {
	const manifests = 30
	done := 0
	for _, o := range c.operators {
		if c.done(o) && !c.restarted {
			done += manifests
		}
	}
	total := len(c.operators) * manifests
	message := fmt.Sprintf("Working towards %s: %d of %d done (%d%% complete)", c.desired, done, total, 100*done/total)
	if c.restarted || len(level) == 0 {
		return message
	}
	if names := namesOf(level, func(o *operator) bool { return c.whyDegraded(o) != "" }); names != "" {
		return message + ", waiting up to 40 minutes on " + names
	}
	return message + ", waiting on " + namesOf(level, func(*operator) bool { return true })
}

func namesOf(operators []*operator, keep func(*operator) bool) string {
	var names []string
	for _, o := range operators {
		if keep(o) {
			names = append(names, o.name())
		}
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func subject(names string) string {
	if strings.Contains(names, ",") {
		return "Cluster operators " + names + " are"
	}
	return "Cluster operator " + names + " is"
}
