package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	hostFinalizer      = "baremetalhost.metal3.io"
	secretFinalizer    = hostFinalizer + "/secret"
	detachedAnnotation = hostFinalizer + "/detached"
	pausedAnnotation   = hostFinalizer + "/paused"
	statusAnnotation   = hostFinalizer + "/status"
	delayDeletion      = `{"deleteAction":"delay"}`

	cleaningMetadata = "metadata"
	hostDetached     = "detached"
	// maxBackoff is the error count at which metal3's wait stops doubling, and the sandbox stops counting.
	maxBackoff = 9
)

// The provisioning states of a host.
const (
	hostRegistering    = "registering"
	hostInspecting     = "inspecting"
	hostPreparing      = "preparing"
	hostAvailable      = "available"
	hostProvisioning   = "provisioning"
	hostProvisioned    = "provisioned"
	hostExternal       = "externally provisioned"
	hostDeprovisioning = "deprovisioning"
	hostPoweringOff    = "powering off before delete"
	hostDeleting       = "deleting"
)

var detachableStates = []string{hostAvailable, hostProvisioned, hostExternal}

// reconcileHost is metal3's state machine.
func (h *hub) reconcileHost(ctx context.Context, p *engine.Pass, host *world.Host) error {
	state := host.Status.Provisioning.State
	switch {
	case host.Annotated(pausedAnnotation):
		return nil
	case host.Deleting():
		return h.deleteHost(ctx, p, host)
	case !host.HasFinalizer(hostFinalizer):
		return h.Hosts.AddFinalizers(ctx, host, hostFinalizer)
	case state == "":
		return h.registerHost(ctx, host)
	case host.Annotated(statusAnnotation):
		return h.Hosts.Patch(ctx, host, engine.Annotations(nil, statusAnnotation))
	case host.Annotated(detachedAnnotation) && slices.Contains(detachableStates, state):
		status := healthy(host, state)
		status.Operational = hostDetached
		return engine.SetStatus(ctx, h.Hosts, host, host.Status, status)
	}
	if err := h.claimCredentials(ctx, host); err != nil {
		return err
	}
	if problem := h.bmcProblem(host); problem != "" {
		errorType := "registration error"
		if state == hostProvisioned || state == hostExternal {
			errorType = "provisioned registration error"
		}
		return h.failHost(ctx, p, host, errorType, problem)
	}
	return h.driveHost(ctx, p, host)
}

// registerHost gives a host its first status: the one in its annotation, or that of a machine which nobody knows.
func (h *hub) registerHost(ctx context.Context, host *world.Host) error {
	var saved world.HostStatus
	if json.Unmarshal([]byte(host.Annotations[statusAnnotation]), &saved) == nil && saved.Provisioning.State != "" {
		return engine.SetStatus(ctx, h.Hosts, host, host.Status, saved)
	}
	record := h.Record.Set
	if h.Several() {
		// What another hub has done to the machine still counts.
		record = h.Record.SetMissing
	}
	if err := record(ctx, h.SiteOf(host), hostFacts(host, map[string]bool{"poweredOff": false, "wiped": false})); err != nil {
		return err
	}
	return h.moveHost(ctx, host, hostRegistering)
}

// restored reports whether a host came with its status, so that this hub has not booted its machine.
func restored(host *world.Host) bool {
	id := host.Status.Provisioning.ID
	return id != "" && id != string(host.UID)
}

func (h *hub) driveHost(ctx context.Context, p *engine.Pass, host *world.Host) error {
	state := host.Status.Provisioning.State
	if next := nextHostState(host); next != state && p.Waited(next, 1) {
		state = next
	}
	status := healthy(host, state)
	status.PoweredOn = host.Spec.Online && state != hostRegistering
	if state == hostProvisioning || state == hostExternal && status.PoweredOn && !host.Status.PoweredOn {
		if err := h.boot(ctx, host); err != nil {
			return err
		}
	}
	if host.Status.PoweredOn && !status.PoweredOn {
		if err := h.recordHost(ctx, host, map[string]bool{"poweredOff": true}); err != nil {
			return err
		}
	}
	if !host.Spec.Online && state != hostRegistering {
		if err := h.keepOff(ctx, host); err != nil {
			return err
		}
	}
	return engine.SetStatus(ctx, h.Hosts, host, host.Status, status)
}

func nextHostState(host *world.Host) string {
	switch state := host.Status.Provisioning.State; {
	case state == hostRegistering && host.Spec.External:
		return hostExternal
	case state == hostRegistering && host.Annotations["inspect.metal3.io"] != "disabled":
		return hostInspecting
	case state == hostRegistering, state == hostInspecting:
		return hostPreparing
	case state == hostPreparing:
		return hostAvailable
	case state == hostAvailable && host.Spec.Deploy.Method != "" && host.Spec.Online:
		return hostProvisioning
	case state == hostProvisioning:
		return hostProvisioned
	default:
		return state
	}
}

func healthy(host *world.Host, state string) world.HostStatus {
	status := world.HostStatus{Operational: "OK", PoweredOn: host.Status.PoweredOn}
	status.Provisioning.ID, status.Provisioning.State = cmp.Or(host.Status.Provisioning.ID, string(host.UID)), state
	return status
}

func (h *hub) moveHost(ctx context.Context, host *world.Host, state string) error {
	return engine.SetStatus(ctx, h.Hosts, host, host.Status, healthy(host, state))
}

// failHost shows an error, and counts it again after a wait that doubles.
func (h *hub) failHost(ctx context.Context, p *engine.Pass, host *world.Host, errorType, message string) error {
	status := host.Status
	status.Operational, status.ErrorType, status.ErrorMessage = "error", errorType, message
	if count := status.ErrorCount; count == 0 || count < maxBackoff && p.Waited("retry "+strconv.Itoa(count), 1<<count) {
		status.ErrorCount++
	}
	return engine.SetStatus(ctx, h.Hosts, host, host.Status, status)
}

func (h *hub) credentialsOf(host *world.Host) *world.Secret {
	return h.Secrets.Get(host.Namespace, host.Spec.BMC.Credentials)
}

func (h *hub) bmcProblem(host *world.Host) string {
	const noPowerState = "Failed to get power state for node %s. Error: "
	secret, fault := h.credentialsOf(host), h.HostFault(host, world.FaultBMC)
	switch {
	case secret == nil:
		name := host.Spec.BMC.Credentials
		return fmt.Sprintf("BMC CredentialsName secret doesn't exist: The BMC secret %s/%s does not exist", host.Namespace, name)
	case len(secret.Data["username"]) == 0:
		return "Missing BMC connection detail 'username' in credentials"
	case len(secret.Data["password"]) == 0:
		return "Missing BMC connection details 'password' in credentials"
	case fault == "unreachable":
		return fmt.Sprintf(noPowerState+"Unable to connect to %s: no route to host", host.UID, host.Spec.BMC.Address)
	case fault == "wrong-password" || string(secret.Data["password"]) == "wrong":
		return fmt.Sprintf(noPowerState+"%s answered HTTP 401 Unauthorized", host.UID, host.Spec.BMC.Address)
	}
	return ""
}

// claimCredentials makes a host the owner of its BMC Secret, so that the Secret goes with the host, and not before it.
func (h *hub) claimCredentials(ctx context.Context, host *world.Host) error {
	secret := h.credentialsOf(host)
	if secret == nil || secret.Deleting() || secret.OwnedBy(host) && secret.HasFinalizer(secretFinalizer) {
		return nil
	}
	return claim(ctx, h.Secrets, &secret.Meta, &host.Meta, secretFinalizer)
}

func (h *hub) recordHost(ctx context.Context, host *world.Host, facts map[string]bool) error {
	return h.Record.Set(ctx, h.SiteOf(host), hostFacts(host, facts))
}

func hostFacts(host *world.Host, facts map[string]bool) map[string]string {
	values := map[string]string{}
	for fact, holds := range facts {
		values["host."+host.Name+"."+fact] = strconv.FormatBool(holds)
	}
	return values
}
