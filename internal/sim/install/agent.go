package install

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	agentFinalizer   = "agent.agent-install.openshift.io/ai-deprovision"
	skipSpokeCleanup = "agent.agent-install.openshift.io/skip-spoke-cleanup"
	autoAssign       = "auto-assign"

	agentDone   = "Done"
	agentFailed = "Failed"
)

var agentStages = []string{"", "Writing image to disk", "Rebooting", "Configuring", "Joined", agentDone}

// reconcileAgent shows one host's share of an install.
func (h *hub) reconcileAgent(ctx context.Context, p *engine.Pass, agent *world.Agent) error {
	if agent.Deleting() {
		return h.deleteAgent(ctx, p, agent)
	}
	switch env := h.InfraEnvOf(&agent.Meta); {
	case agent.HasFinalizer(agentFinalizer):
	case env == nil:
		// The service rebuilds the host of a copied Agent, for which it needs the InfraEnv.
		return nil
	default:
		return claim(ctx, h.Agents, &agent.Meta, &env.Meta, agentFinalizer)
	}
	status := agent.Status
	status.Role = agent.Spec.Role
	if aci := h.agentInstallOf(agent.Spec.Cluster); aci != nil && agent.Spec.Approved {
		status.Progress.Stage = h.agentStage(p, agent, stageOf(aci))
	}
	status.Conditions = status.Conditions.With(agentConditions(agent, status.Progress.Stage)...)
	return engine.SetStatus(ctx, h.Agents, agent, agent.Status, status)
}

func (h *hub) agentStage(p *engine.Pass, agent *world.Agent, install stage) string {
	now := agent.Status.Progress.Stage
	switch {
	case install.is(stateError, stateCancelled):
		return agentFailed
	case install.is(stateInstalling):
		return agentStages[1+install.percent/30]
	case install.is(stateFinalizing):
		return "Joined"
	case !install.succeeded():
		return ""
	case now == "" && !h.booted(agent):
		return agentDone
	case now == agentDone || !h.Online(agent.Spec.Cluster.Namespace) || !p.Waited(now, 1):
		return now
	}
	// A host that is added to an installed cluster goes through the stages alone.
	return agentStages[slices.Index(agentStages, now)+1]
}

// booted reports whether an Agent's machine was started by this hub, as that of a copied one was not.
func (h *hub) booted(agent *world.Agent) bool {
	return slices.ContainsFunc(h.Hosts.In(agent.Namespace), func(host *world.Host) bool {
		return agentName(host) == agent.Name && host.Status.Provisioning.State != "" && !restored(host)
	})
}

func agentConditions(agent *world.Agent, stage string) []metav1.Condition {
	requirements := world.True(requirementsMet, "AgentIsReady", "The agent is ready to begin the installation")
	if !agent.Spec.Approved {
		requirements = world.False(requirementsMet, "AgentIsNotApproved", "The agent is not approved")
	}
	bound := world.True("Bound", "Bound", "The agent is bound to a cluster deployment")
	if agent.Spec.Cluster.Name == "" {
		bound = world.False("Bound", "Unbound", "The agent is not bound to any cluster deployment")
	}
	installed := world.False("Installed", "InstallationInProgress", "The installation is in progress: "+stage)
	switch stage {
	case "":
		installed = world.False("Installed", "InstallationNotStarted", "The installation has not yet started")
	case agentFailed:
		installed = world.False("Installed", "InstallationFailed", "The installation has failed: the host did not finish installing")
	case agentDone:
		installed = world.True("Installed", "InstallationCompleted", "The installation has completed: Done")
	}
	return []metav1.Condition{
		world.True("SpecSynced", "SyncOK", "The Spec has been successfully applied"),
		world.True("Connected", "AgentIsConnected", "The agent's connection to the installation service is unimpaired"),
		world.True("Validated", "ValidationsPassing", "The agent's validations are passing"),
		requirements, installed, bound,
	}
}

func (h *hub) deleteAgent(ctx context.Context, p *engine.Pass, agent *world.Agent) error {
	if !h.hasNode(agent) || agent.Annotated(skipSpokeCleanup) {
		return h.Release(ctx, p, h.Agents, agent, agentFinalizer)
	}
	if site := agent.Spec.Cluster.Namespace; h.Online(site) {
		removed := map[string]string{"host." + cmp.Or(agent.Labels[agentHostLabel], agent.Name) + ".nodeRemoved": "true"}
		if err := h.Record.Set(ctx, site, removed); err != nil {
			return err
		}
		return h.Release(ctx, p, h.Agents, agent, agentFinalizer)
	}
	status := agent.Status
	const failure = "failed to remove the node from the spoke cluster: connection refused"
	status.Conditions = status.Conditions.With(world.False("Cleanup", "CleanupFailed", failure))
	return engine.SetStatus(ctx, h.Agents, agent, agent.Status, status)
}

// hasNode reports whether an Agent is a Node of a cluster that is to stay.
func (h *hub) hasNode(agent *world.Agent) bool {
	return agent.Status.Progress.Stage == agentDone && h.accepting(h.InfraEnvOf(&agent.Meta))
}

// accepting reports whether an InfraEnv and the cluster that it names both exist and are not being deleted.
func (h *hub) accepting(env *world.InfraEnv) bool {
	if env == nil || env.Deleting() {
		return false
	}
	if env.Spec.Cluster.Name == "" {
		return true
	}
	cd, aci := h.ClusterDeployments.Get(env.Spec.Cluster.Namespace, env.Spec.Cluster.Name), h.agentInstallOf(env.Spec.Cluster)
	return cd != nil && aci != nil && !cd.Deleting() && !aci.Deleting()
}
