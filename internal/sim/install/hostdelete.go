package install

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// deleteRetries is how many errors metal3 bears in a step of deletion before it skips that step.
const deleteRetries = 3

func cleans(host *world.Host) bool { return host.Spec.Cleaning != "disabled" }

// deleteHost wipes and powers off a host, unless it is detached or its BMC cannot be used.
func (h *hub) deleteHost(ctx context.Context, p *engine.Pass, host *world.Host) error {
	// The annotation alone protects nothing: metal3 must have acted on it before the deletion came.
	state, detached := host.Status.Provisioning.State, host.Status.Operational == hostDetached
	switch {
	case !host.HasFinalizer(hostFinalizer):
		return nil
	case state == hostDeleting:
		if err := h.releaseCredentials(ctx, host); err != nil {
			return err
		}
		return h.Release(ctx, p, h.Hosts, host, hostFinalizer)
	case detached && host.Annotations[detachedAnnotation] == delayDeletion:
		return nil
	case detached && host.Annotated(detachedAnnotation), state == "", state == hostRegistering, h.credentialsOf(host) == nil:
		return h.moveHost(ctx, host, hostDeleting)
	case state == hostProvisioning, state == hostProvisioned:
		return h.moveHost(ctx, host, hostDeprovisioning)
	case state != hostDeprovisioning && state != hostPoweringOff:
		return h.moveHost(ctx, host, hostPoweringOff)
	}
	problem := h.bmcProblem(host)
	switch {
	case problem != "" && host.Status.ErrorCount > deleteRetries:
		return h.moveHost(ctx, host, hostDeleting)
	case problem != "":
		return h.failHost(ctx, p, host, "power management error", problem)
	case state == hostDeprovisioning:
		return h.deprovision(ctx, p, host)
	case !p.Waited(hostPoweringOff, 1):
		return nil
	}
	if err := h.recordHost(ctx, host, map[string]bool{"poweredOff": true}); err != nil {
		return err
	}
	status := healthy(host, hostDeleting)
	status.PoweredOn = false
	return engine.SetStatus(ctx, h.Hosts, host, host.Status, status)
}

func (h *hub) deprovision(ctx context.Context, p *engine.Pass, host *world.Host) error {
	if cleans(host) && !h.canBootToClean(host) || !p.Waited(hostDeprovisioning, 3) {
		return nil
	}
	if err := h.recordHost(ctx, host, map[string]bool{"wiped": cleans(host)}); err != nil {
		return err
	}
	if cleans(host) {
		h.wipe(host)
	}
	return h.moveHost(ctx, host, hostPoweringOff)
}

func (h *hub) releaseCredentials(ctx context.Context, host *world.Host) error {
	secret := h.credentialsOf(host)
	needed := slices.ContainsFunc(h.Hosts.In(host.Namespace), func(other *world.Host) bool {
		return other.Spec.BMC.Credentials == host.Spec.BMC.Credentials && other.Status.Provisioning.State != hostDeleting
	})
	if secret == nil || needed {
		return nil
	}
	return h.Secrets.RemoveFinalizers(ctx, secret, secretFinalizer)
}
