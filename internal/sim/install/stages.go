package install

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// The states of an assisted install.
const (
	stateUnregistered = ""
	stateInsufficient = "insufficient"
	stateReady        = "ready"
	statePreparing    = "preparing-for-installation"
	stateInstalling   = "installing"
	stateFinalizing   = "finalizing"
	stateInstalled    = "installed"
	stateAddingHosts  = "adding-hosts"
	stateError        = "error"
	stateCancelled    = "cancelled"
)

var stateInfo = map[string]string{
	stateInsufficient: "Cluster is not ready for install",
	stateReady:        "Cluster ready to be installed",
	statePreparing:    "Preparing cluster for installation",
	stateInstalling:   "Installation in progress",
	stateFinalizing:   "Finalizing cluster installation",
	stateInstalled:    "Cluster is installed",
	stateAddingHosts:  "Cluster is installed",
	stateError:        "cluster has hosts in error",
	stateCancelled:    "cluster installation was cancelled",
}

// stage is how far an assisted install has come.
type stage struct {
	state   string
	percent int
}

// milestones are the percentages of an install that is left alone, one a step.
var milestones = []int{0, 10, 30, 50, 70, 85, 100}

// failurePercent is where an install fails if it was asked to.
const failurePercent = 50

func stageOf(aci *world.AgentClusterInstall) stage {
	return stage{aci.Status.DebugInfo.State, aci.Status.Progress.Percent}
}

func stageAt(percent int) stage {
	switch {
	case percent < 10:
		return stage{statePreparing, percent}
	case percent < 80:
		return stage{stateInstalling, percent}
	case percent < 100:
		return stage{stateFinalizing, percent}
	}
	return stage{stateInstalled, percent}
}

func (s stage) String() string { return s.state + strconv.Itoa(s.percent) }

func (s stage) is(states ...string) bool { return slices.Contains(states, s.state) }
func (s stage) running() bool            { return s.is(statePreparing, stateInstalling, stateFinalizing) }
func (s stage) succeeded() bool          { return s.is(stateInstalled, stateAddingHosts) }

// outlook is everything outside an install that decides its next stage.
type outlook struct {
	// registrationProblem keeps the install unregistered, and manifestProblem keeps it from starting.
	registrationProblem, manifestProblem string
	// hostsFound counts booted hosts, and hostsApproved only those that may be installed.
	hostsFound, hostsApproved bool
	onHold                    bool
	fault, hold               string
}

func (s stage) next(o outlook) stage {
	switch {
	case s.is(stateUnregistered) && o.registrationProblem == "":
		return stage{state: stateInsufficient}
	case s.is(stateUnregistered) || s.state == o.hold:
		return s
	case s.is(stateInsufficient, stateReady) && !o.hostsFound:
		return stage{state: stateInsufficient}
	case s.is(stateInsufficient):
		return stage{state: stateReady}
	case s.is(stateReady) && o.hostsApproved && !o.onHold && cmp.Or(o.registrationProblem, o.manifestProblem) == "":
		return stageAt(0)
	case s.running():
		return s.advance(o)
	case s.is(stateInstalled):
		return stage{stateAddingHosts, s.percent}
	case s.is(stateError, stateCancelled) && s.state != o.fault:
		return stageAt(0)
	}
	return s
}

func (s stage) advance(o outlook) stage {
	limit, err := strconv.Atoi(strings.TrimSuffix(o.hold, "%"))
	if err != nil {
		limit = 100
	}
	switch {
	case s.percent >= limit:
		return s
	case s.percent >= failurePercent && (o.fault == stateError || o.fault == stateCancelled):
		return stage{o.fault, s.percent}
	}
	milestone := milestones[slices.IndexFunc(milestones, func(percent int) bool { return percent > s.percent })]
	return stageAt(min(milestone, limit))
}

func (s stage) conditions(o outlook) []metav1.Condition {
	if s.is(stateUnregistered) {
		conditions := []metav1.Condition{s.specSynced(o)}
		for _, name := range []string{"Validated", requirementsMet, completed, failed, stopped} {
			conditions = append(conditions, world.Unknown(name, "NotAvailable", "Information not available"))
		}
		return conditions
	}
	return []metav1.Condition{s.specSynced(o), s.validated(), s.requirementsMet(o), s.completed(o), s.failed(), s.stopped()}
}

func (s stage) specSynced(o outlook) metav1.Condition {
	problem := cmp.Or(o.registrationProblem, o.manifestProblem)
	if problem != "" && s.is(stateUnregistered, stateInsufficient, stateReady) {
		return world.False("SpecSynced", "BackendError", "The Spec could not be synced due to backend error: "+problem)
	}
	return world.True("SpecSynced", "SyncOK", "The Spec has been successfully applied")
}

func (s stage) validated() metav1.Condition {
	if s.is(stateInsufficient) {
		const message = "The cluster's validations are failing: The cluster has too few hosts that are ready to install."
		return world.False("Validated", "ValidationsFailing", message)
	}
	return world.True("Validated", "ValidationsPassing", "The cluster's validations are passing")
}

func (s stage) requirementsMet(o outlook) metav1.Condition {
	switch {
	case s.is(stateInsufficient):
		return world.False(requirementsMet, "ClusterNotReady", "The cluster is not ready to begin the installation")
	case s.is(stateReady) && !o.hostsApproved:
		return world.False(requirementsMet, "UnapprovedAgents", "The installation is pending on the approval of agents")
	case s.is(stateReady):
		return world.True(requirementsMet, "ClusterIsReady", "The cluster is ready to begin the installation")
	case s.is(stateInstalled, stateError):
		return world.True(requirementsMet, "ClusterInstallationStopped", "The cluster installation stopped")
	case s.is(stateCancelled):
		return world.Unknown(requirementsMet, "UnknownStatus", "The installation status is currently not recognized: "+s.state)
	}
	return world.True(requirementsMet, "ClusterAlreadyInstalling", "The cluster requirements are met")
}

func (s stage) completed(o outlook) metav1.Condition {
	switch {
	case s.is(stateReady) && o.onHold:
		return world.False(completed, "InstallationOnHold", "The installation is on hold: spec.holdInstallation is true")
	case s.running():
		return world.False(completed, "InstallationInProgress", "The installation is in progress: "+stateInfo[s.state])
	case s.succeeded():
		return world.True(completed, "InstallationCompleted", "The installation has completed: "+stateInfo[s.state])
	case s.is(stateError):
		return world.False(completed, "InstallationFailed", "The installation has failed: "+stateInfo[s.state])
	case s.is(stateCancelled):
		return world.Unknown(completed, "UnknownStatus", "The installation status is currently not recognized: "+s.state)
	}
	return world.False(completed, "InstallationNotStarted", "The installation has not yet started")
}

func (s stage) failed() metav1.Condition {
	if s.is(stateError) {
		return world.True(failed, "InstallationFailed", "The installation failed: "+stateInfo[s.state])
	}
	return world.False(failed, "InstallationNotFailed", "The installation has not failed")
}

func (s stage) stopped() metav1.Condition {
	switch {
	case s.succeeded():
		return world.True(stopped, "InstallationCompleted", "The installation has stopped because it completed successfully")
	case s.is(stateError):
		return world.True(stopped, "InstallationFailed", "The installation has stopped due to error")
	case s.is(stateCancelled):
		return world.True(stopped, "InstallationCancelled", "The installation has stopped because it was cancelled")
	}
	return world.False(stopped, "InstallationNotStopped", "The installation is waiting to start or in progress")
}
