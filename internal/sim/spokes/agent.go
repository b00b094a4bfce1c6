package spokes

import (
	"crypto/rand"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	agentNamespace    = "openshift-lifecycle-agent"
	cleanupAnnotation = "lca.openshift.io/manual-cleanup-done"

	// nextStagesLag is how many steps validNextStages stays behind the conditions.
	nextStagesLag = 2
)

// agent is a single node's Lifecycle Agent.
type agent struct {
	ibu imageBasedUpgrade
	// status is the IBU's, also while that shows none.
	status ibuStatus
	// stage is the last that the agent has begun, and tasks is what is left of it.
	stage stage
	tasks []task
	// steps counts how long the first task has run, and lag how long validNextStages has been wrong.
	steps, lag int
	// saved is the file from which the IBU is made again. From the export until the boot, the agent takes no new stage.
	saved *imageBasedUpgrade
	// down is true from a shutdown until the boot, and missing from then until the IBU is back.
	down, missing bool

	booted system
	// previous is the old system, while the new one runs and is not finalized.
	previous *stateroot
	// systems counts the pivots, and uptime the steps that the init monitor has watched, or is -1 once it has stopped.
	systems, uptime int
	// policyManifests counts the objects in the spoke's policies that a pivot to a version carries over.
	policyManifests func(version string) int
	events          []string
}

// task is one part of a stage.
type task struct {
	// says is the message of the stage while the task runs.
	says  string
	steps int
	// hold is the value of the fault that holds it.
	hold string
	// waits returns what the task waits for, if anything.
	waits func() string
	// then ends it, and may replace the tasks that follow.
	then func()
}

func newAgent() agent {
	a := agent{ibu: imageBasedUpgrade{header: newHeader(imageBasedUpgrades, "", "upgrade"), Spec: ibuSpec{Stage: stageIdle}}}
	a.ibu.Metadata.UID = rand.Text()
	a.rest()
	a.status.ObservedGeneration, a.status.ValidNextStages = 1, a.nextStages()
	return a
}

func (c *cluster) hasAgent() bool { return c.singleNode && !c.faults.has(faultAgent, "absent") }

func (a *agent) set(kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&a.status.Conditions, metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: a.ibu.Metadata.Generation,
	})
}

func (a *agent) condition(kind string) metav1.Condition {
	if found := meta.FindStatusCondition(a.status.Conditions, kind); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func (a *agent) finished(s stage) bool {
	return a.condition(s.completed()).Status == metav1.ConditionTrue
}

func (a *agent) note(event string) { a.events = append(a.events, event) }

func (a *agent) rest() {
	a.stage, a.status.Conditions, a.status.History, a.status.RollbackExpiration = stageIdle, nil, nil, ""
	a.set(string(stageIdle), true, "Idle", "Idle")
}

func (a *agent) complete() {
	a.set(a.stage.inProgress(), false, "Completed", string(a.stage)+" completed")
	a.set(a.stage.completed(), true, "Completed", string(a.stage)+" completed")
	a.status.History[len(a.status.History)-1].Completed = now()
}

// fail ends the stage. Only its InProgress condition has the cause.
func (a *agent) fail(cause string) {
	a.tasks = nil
	a.set(a.stage.inProgress(), false, "Failed", cause)
	a.set(a.stage.completed(), false, "Failed", string(a.stage)+" failed")
}

func (a *agent) nextStages() []stage {
	switch {
	case a.stage == stageIdle && a.condition(string(stageIdle)).Status == metav1.ConditionTrue:
		return []stage{stagePrep}
	case a.stage == stageIdle, a.stage == stageRollback && !a.finished(stageRollback):
		return nil
	case a.stage == stagePrep && a.finished(stagePrep):
		return []stage{stageIdle, stageUpgrade}
	case a.stage == stageUpgrade && a.finished(stageUpgrade):
		return []stage{stageIdle, stageRollback}
	case a.stage == stageUpgrade && a.previous != nil:
		return []stage{stageRollback}
	}
	return []stage{stageIdle}
}

func (c *cluster) stepAgent() bool {
	a := &c.agent
	if !c.hasAgent() || c.faults.has(faultAgent, "silent") {
		return false
	}
	moved := c.takeStage() || c.stepTask()
	moved = c.monitor() || moved
	if a.saved != nil || a.ibu.Status == nil {
		return moved
	}
	a.status.ObservedGeneration = a.ibu.Metadata.Generation
	if next := a.nextStages(); !slices.Equal(next, a.status.ValidNextStages) && !c.faults.has(faultHoldStage, "next-stages") {
		if a.lag++; a.lag > nextStagesLag {
			a.status.ValidNextStages, a.lag = next, 0
		}
		return true
	}
	return moved
}

// takeStage begins the stage that the spec asks for, if it may.
func (c *cluster) takeStage() bool {
	a := &c.agent
	want := a.ibu.Spec.Stage
	switch reason := a.condition(string(stageIdle)).Reason; {
	case a.saved != nil || a.ibu.Status == nil:
		return false
	case want == a.stage && (reason == "AbortFailed" || reason == "FinalizeFailed"):
		if _, done := a.ibu.Metadata.Annotations[cleanupAnnotation]; !done {
			return false
		}
		delete(a.ibu.Metadata.Annotations, cleanupAnnotation)
	case want == a.stage:
		return false
	case !slices.Contains(a.nextStages(), want):
		// The CRD lets this through only while validNextStages is late, or there is no status.
		kind := want.inProgress()
		if want == stageIdle || want == "" {
			kind = string(stageIdle)
		}
		a.set(kind, false, "InvalidTransition", "The transition from "+string(a.stage)+" is not allowed")
		return false
	}
	a.status.Conditions = slices.DeleteFunc(a.status.Conditions, func(c metav1.Condition) bool { return c.Reason == "InvalidTransition" })
	a.steps = 0
	if want == stageIdle {
		c.beginCleanup()
		return true
	}
	a.stage, a.status.History = want, append(a.status.History, stageTimes{Stage: want, Started: now()})
	a.set(string(stageIdle), false, "InProgress", "In progress")
	a.set(want.inProgress(), true, "InProgress", "In progress")
	a.tasks = map[stage]func() []task{stagePrep: c.prepTasks, stageUpgrade: c.upgradeTasks, stageRollback: c.rollbackTasks}[want]()
	return true
}

func (c *cluster) stepTask() bool {
	a := &c.agent
	if len(a.tasks) == 0 {
		return false
	}
	t, waitsFor := a.tasks[0], ""
	if t.waits != nil {
		waitsFor = t.waits()
	}
	switch {
	case waitsFor != "":
		a.say(waitsFor)
		return false
	case a.steps < t.steps:
		a.say(t.says)
		a.steps++
		return true
	case c.faults.has(faultHoldStage, t.hold):
		return false
	}
	a.tasks, a.steps = a.tasks[1:], 0
	if t.then != nil {
		t.then()
	}
	return true
}

// say gives the running stage another message.
func (a *agent) say(message string) {
	switch {
	case message == "" || a.saved != nil:
	case a.stage == stageIdle:
		a.set(string(stageIdle), false, a.condition(string(stageIdle)).Reason, message)
	default:
		a.set(a.stage.inProgress(), true, "InProgress", message)
	}
}

// beginCleanup finalizes after a completed upgrade or rollback, and otherwise aborts.
func (c *cluster) beginCleanup() {
	a := &c.agent
	doing, failed, done := "Aborting", "AbortFailed", "aborted"
	cleanup := task{steps: 3, hold: "cleanup"}
	if a.finished(stageUpgrade) || a.finished(stageRollback) {
		doing, failed, done = "Finalizing", "FinalizeFailed", "finalized"
		cleanup.waits = c.unhealthy
	}
	cleanup.says = doing
	cleanup.then = func() {
		a.previous = nil
		if c.storageDown() {
			const remedy = ". Perform cleanup manually, then add the annotation " + cleanupAnnotation + " to go back to Idle"
			a.set(string(stageIdle), false, failed, "failed to delete the backups: "+storageTrouble+remedy)
			return
		}
		a.rest()
		a.note(done)
	}
	a.stage, a.tasks = stageIdle, []task{cleanup}
	a.set(string(stageIdle), false, doing, doing)
}

// unhealthy returns what the agent waits for before it prepares, pivots, completes or finalizes.
func (c *cluster) unhealthy() string {
	const waiting = "Waiting for system to stabilize: "
	if names := namesOf(c.operators, func(o *operator) bool { return !c.done(o) }); names != "" {
		return waiting + "one or more ClusterOperators not yet ready: " + names
	}
	for _, p := range c.pools {
		if name := p.object.Metadata.Name; !p.updated() || c.faults.has(faultDegradedPool, name) {
			return waiting + "one or more MachineConfigPools not yet ready: " + name
		}
	}
	for _, o := range c.olm {
		if o.csv != nil && o.csv.Status.Phase != "Succeeded" {
			return waiting + "one or more ClusterServiceVersions not yet ready: " + o.csv.Metadata.Name
		}
	}
	return ""
}

// unready is unhealthy, for a stage that also needs the backups' storage.
func (c *cluster) unready() string {
	if c.storageDown() && len(c.agent.ibu.Spec.OADPContent) > 0 {
		return "Waiting for system to stabilize: " + storageTrouble
	}
	return c.unhealthy()
}
