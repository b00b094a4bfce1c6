package install

import (
	"cmp"
	"context"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const agentInstallFinalizer = "agentclusterinstall.agent-install.openshift.io/ai-deprovision"

// reconcileAgentInstall walks an AgentClusterInstall through its stages.
func (h *hub) reconcileAgentInstall(ctx context.Context, p *engine.Pass, aci *world.AgentClusterInstall) error {
	cd, now := h.deploymentOf(&aci.Meta, aci.Spec.InstallSpec), stageOf(aci)
	switch {
	case aci.Deleting():
		return h.deleteAgentInstall(ctx, p, aci)
	case cd == nil || cd.Deleting():
		return nil
	case !aci.HasFinalizer(agentInstallFinalizer) || !aci.OwnedBy(cd):
		return claim(ctx, h.AgentClusterInstalls, &aci.Meta, &cd.Meta, agentInstallFinalizer)
	case aci.Spec.Networking.UserManaged == nil && now.is(stateUnregistered):
		singleNode := aci.Spec.Needs.ControlPlane == 1
		return h.AgentClusterInstalls.Patch(ctx, aci, engine.Fields{"spec.networking.userManagedNetworking": singleNode})
	case aci.Spec.Metadata == nil && now.is(stateInstalling, stateFinalizing):
		return h.publishEarlyCredentials(ctx, h.AgentClusterInstalls, &aci.Meta, cd)
	case aci.Status.Conditions == nil && !p.Waited("first status", 1):
		return nil
	}
	o := h.outlookOf(aci, cd)
	next := now.next(o)
	if cd.Spec.Installed && !now.succeeded() {
		return h.report(ctx, aci, stage{stateAddingHosts, 100}, o)
	}
	if next == now || aci.Status.Conditions == nil || !p.Waited(next.String(), 1) {
		return h.report(ctx, aci, now, o)
	}
	return h.enter(ctx, aci, cd, next, o)
}

func (h *hub) enter(ctx context.Context, aci *world.AgentClusterInstall, cd *world.ClusterDeployment, next stage, o outlook) error {
	var event string
	var err error
	switch {
	case next == stageAt(0):
		event, err = installStarted, h.beginInstall(ctx, &aci.Meta, aci.Status.Conditions.Get(stopped))
	case next.is(stateInstalled):
		event, err = installCompleted, h.startSpoke(ctx, cd, h.specOf(aci))
	}
	if err != nil {
		return err
	}
	if err := h.report(ctx, aci, next, o); err != nil || event == "" {
		return err
	}
	h.Record.Note(aci.Namespace, event)
	return nil
}

func (h *hub) specOf(aci *world.AgentClusterInstall) spokes.Spec {
	version, needs := h.versionOf(aci.Spec.ImageSet), aci.Spec.Needs
	return spokes.Spec{Version: version, ControlPlane: max(1, needs.ControlPlane), Workers: needs.Workers, Arbiters: needs.Arbiters}
}

func (h *hub) report(ctx context.Context, aci *world.AgentClusterInstall, s stage, o outlook) error {
	status := aci.Status
	status.DebugInfo = world.DebugInfo{State: s.state, Info: stateInfo[s.state]}
	status.Progress.Percent = s.percent
	status.Conditions = status.Conditions.With(s.conditions(o)...)
	return engine.SetStatus(ctx, h.AgentClusterInstalls, aci, aci.Status, status)
}

func (h *hub) outlookOf(aci *world.AgentClusterInstall, cd *world.ClusterDeployment) outlook {
	agents, approved := h.agentsOf(aci), map[string]int{}
	for _, agent := range agents {
		if agent.Spec.Approved {
			approved[agent.Spec.Role]++
		}
	}
	needs := aci.Spec.Needs
	all := needs.ControlPlane + needs.Workers + needs.Arbiters
	return outlook{
		registrationProblem: cmp.Or(h.missingPullSecret(cd.Namespace, cd.Spec.PullSecret.Name), h.missingImageSet(aci.Spec.ImageSet.Name)),
		manifestProblem:     h.missingConfigMap(aci.Namespace, aci.Spec.Manifests, aci.Spec.Manifest),
		hostsFound:          len(agents) >= max(1, all),
		hostsApproved: approved["master"]+approved[autoAssign] >= needs.ControlPlane &&
			approved["master"]+approved["worker"]+approved["arbiter"]+approved[autoAssign] >= all,
		onHold: aci.Spec.Hold || paused(cd),
		fault:  h.Fault(aci.Namespace, world.FaultInstall),
		hold:   h.Fault(aci.Namespace, world.FaultHold),
	}
}

func (h *hub) agentsOf(aci *world.AgentClusterInstall) (agents []*world.Agent) {
	cluster := world.Ref{Namespace: aci.Namespace, Name: aci.Spec.ClusterDeployment.Name}
	for _, namespace := range h.Related(aci.Namespace) {
		for _, agent := range h.Agents.In(namespace) {
			if agent.Spec.Cluster == cluster && !agent.Deleting() {
				agents = append(agents, agent)
			}
		}
	}
	return agents
}

func (h *hub) deleteAgentInstall(ctx context.Context, p *engine.Pass, aci *world.AgentClusterInstall) error {
	for _, agent := range h.agentsOf(aci) {
		if err := h.Agents.Delete(ctx, agent); err != nil {
			return err
		}
	}
	return h.Release(ctx, p, h.AgentClusterInstalls, aci, agentInstallFinalizer)
}
