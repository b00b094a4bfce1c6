package install

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	bmac               = "bmac.agent-install.openshift.io/"
	hostAgentFinalizer = bmac + "deprovision"
	keepManaging       = bmac + "allow-provisioned-host-management"
	removeNode         = bmac + "remove-agent-and-node-on-delete"
	drainStatus        = bmac + "drain-status"
	drainTimeout       = bmac + "drain-timeout"

	agentHostLabel = "agent-install.openshift.io/bmh"
	// assistedMark is the value of the annotations that the assisted installer puts on a host.
	assistedMark = "assisted-service-controller"

	draining      = "draining in progress"
	drained       = "drain succeeded"
	drainTimedOut = "drain timed out"
)

// reconcileHostAgent is the assisted installer's care of a BareMetalHost: it boots the image, approves the Agent, and then
// takes the host away from metal3.
func (h *hub) reconcileHostAgent(ctx context.Context, p *engine.Pass, host *world.Host) error {
	env := h.InfraEnvOf(&host.Meta)
	switch {
	case host.Deleting():
		return h.deleteHostAgent(ctx, p, host)
	case host.Labels[world.InfraEnvLabel] != "" && host.Status.Provisioning.State == "" &&
		host.Annotated(statusAnnotation) && host.Annotated(pausedAnnotation):
		// The host comes from another hub, and metal3 must run to restore its status.
		return h.Hosts.Patch(ctx, host, engine.Annotations(nil, pausedAnnotation))
	case !h.accepting(env):
		return nil
	case !host.HasFinalizer(hostAgentFinalizer):
		return h.Hosts.AddFinalizers(ctx, host, hostAgentFinalizer)
	case h.HostImages.Get(host.Namespace, host.Name) == nil:
		return h.createHostImage(ctx, host, env)
	case host.Spec.Deploy.Method == "" && env.Status.Conditions.Holds(imageCreated):
		return h.Hosts.Patch(ctx, host, engine.Fields{"spec.customDeploy.method": "start_assisted_install"})
	case host.Status.Provisioning.State != hostProvisioned:
		return nil
	}
	if err := h.bootAgent(ctx, p, host, env); err != nil {
		return err
	}
	return h.detach(ctx, p, host)
}

// agentName is the same for the same machine, as the UUID that a real one reads from its firmware is.
func agentName(host *world.Host) string {
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(host.Key().String()+strings.ToLower(host.Spec.MAC))).String()
}

func (h *hub) bootAgent(ctx context.Context, p *engine.Pass, host *world.Host, env *world.InfraEnv) error {
	agent := h.Agents.Get(host.Namespace, agentName(host))
	switch {
	case agent == nil && !restored(host) && h.HostFault(host, world.FaultInstall) != "never-boots" && p.Waited("boot", 1):
		agent = &world.Agent{Meta: engine.Named(host.Namespace, agentName(host))}
		agent.Labels = map[string]string{world.InfraEnvLabel: env.Name}
		agent.Finalizers = []string{agentFinalizer}
		agent.OwnerReferences = []metav1.OwnerReference{env.AsOwner()}
		agent.Spec.Cluster = env.Spec.Cluster
		return h.Agents.Put(ctx, agent)
	case agent != nil && !agent.Spec.Approved && !agent.Deleting():
		return h.Agents.Patch(ctx, agent, engine.Fields{
			"metadata.labels": map[string]string{agentHostLabel: labelValue(host.Name)},
			"spec.approved":   true,
			"spec.role":       cmp.Or(host.Annotations[bmac+"role"], autoAssign),
			"spec.hostname":   host.Annotations[bmac+"hostname"],
		})
	}
	return nil
}

// labelValue cuts a name, which may be longer than a label can be.
func labelValue(name string) string {
	return strings.TrimRight(name[:min(len(name), 63)], ".-")
}

func (h *hub) detach(ctx context.Context, p *engine.Pass, host *world.Host) error {
	value := assistedMark
	if host.Annotated(removeNode) {
		value = delayDeletion
	}
	switch {
	case host.Annotated(keepManaging) && !host.Annotated(removeNode):
		return nil
	case host.Annotated(removeNode) && host.Annotations[detachedAnnotation] != value && !p.Waited("see the mark", 5):
		// One worker serves every host of the hub, so it can be seconds behind.
		return nil
	case host.Annotations[detachedAnnotation] != value:
		return h.Hosts.Patch(ctx, host, engine.Annotations(map[string]string{detachedAnnotation: value}))
	case host.Status.Operational != hostDetached || host.Annotated(pausedAnnotation):
		return nil
	}
	status, err := json.Marshal(host.Status)
	if err != nil {
		return err
	}
	annotations := map[string]string{pausedAnnotation: assistedMark, statusAnnotation: string(status)}
	return h.Hosts.Patch(ctx, host, engine.Annotations(annotations))
}

func (h *hub) deleteHostAgent(ctx context.Context, p *engine.Pass, host *world.Host) error {
	_, labelled := host.Labels[world.InfraEnvLabel]
	switch {
	case labelled && host.Annotated(removeNode) && host.HasFinalizer(hostAgentFinalizer):
		return h.removeWorker(ctx, p, host)
	case labelled && host.Annotations[pausedAnnotation] == assistedMark:
		return h.Hosts.Patch(ctx, host, engine.Annotations(nil, pausedAnnotation))
	}
	return h.Hosts.RemoveFinalizers(ctx, host, hostAgentFinalizer)
}

// removeWorker drains a host's Node, has metal3 wipe the host, and deletes its Agent.
func (h *hub) removeWorker(ctx context.Context, p *engine.Pass, host *world.Host) error {
	agent := h.Agents.Get(host.Namespace, agentName(host))
	drain := host.Annotations[drainStatus]
	switch {
	case agent != nil && agent.Status.Progress.Stage == agentDone && drain != drained && drain != drainTimedOut:
		return h.drain(ctx, p, host)
	case host.Annotated(detachedAnnotation) || host.Annotated(pausedAnnotation) || host.Spec.Cleaning != cleaningMetadata:
		fields := engine.Annotations(nil, detachedAnnotation, pausedAnnotation)
		fields["spec.automatedCleaningMode"] = cleaningMetadata
		return h.Hosts.Patch(ctx, host, fields)
	case host.Status.Provisioning.State != hostDeleting:
		return nil
	case agent != nil:
		if err := h.Agents.Delete(ctx, agent); err != nil {
			return err
		}
	}
	return h.Hosts.RemoveFinalizers(ctx, host, hostAgentFinalizer)
}

func (h *hub) drain(ctx context.Context, p *engine.Pass, host *world.Host) error {
	timeout, err := time.ParseDuration(host.Annotations[drainTimeout])
	var next string
	switch {
	case !host.Annotated(drainStatus):
		next = draining
	case h.Online(h.SiteOf(host)) && p.Waited("drain", 2):
		next = drained
	case err == nil && p.WaitedFor("drain timeout", timeout):
		next = drainTimedOut
	default:
		return nil
	}
	return h.Hosts.Patch(ctx, host, engine.Annotations(map[string]string{drainStatus: next}))
}
