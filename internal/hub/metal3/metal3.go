// Package metal3 says what deleting a BareMetalHost would do to its machine, and prepares it to do what was confirmed.
package metal3

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// What metal3 says in a host's status and takes in its spec.
const (
	stateProvisioning = "provisioning"
	stateProvisioned  = "provisioned"
	stateExternal     = "externally provisioned"

	statusDetached = "detached"
	statusOK       = "OK"

	cleaningOn  = "metadata"
	cleaningOff = "disabled"
)

var (
	// detachable are the states in which metal3 honours the detached annotation.
	detachable = []string{stateProvisioned, stateExternal, "available", "ready"}
	// unreached are those in which it has yet to touch the machine, and does not when the host is deleted.
	unreached = []string{"", "registering", "unmanaged"}
)

func stateOf(host *kube.Record) string { return host.Status.Provisioning.State }

// AsksForWipe reports whether the host has the annotation by which the installer drains and wipes its machine when it is deleted.
func AsksForWipe(host *kube.Record) bool { return host.Annotated(kube.AnnotationRemoveNode) }

func delayed(host *kube.Record) bool {
	return strings.Contains(host.Annotations[kube.AnnotationDetached], `"delay"`)
}

// AwaitsDrain reports whether a host may be deleted with no risk that metal3 wipes it, or lets it go, before its node is drained.
func AwaitsDrain(host *kube.Record) bool {
	if stateOf(host) != stateProvisioned && !host.Annotated(kube.AnnotationDetached) {
		return true
	}
	return delayed(host) && host.Status.OperationalStatus == statusDetached
}

// Preview says what becomes of a host's machine in a deprovision.
func Preview(host *kube.Record) contract.MachinePreview {
	preview := contract.MachinePreview{Host: host.Ref(), Fate: contract.FateUntouched, WipeAsked: AsksForWipe(host)}
	switch state := stateOf(host); {
	case slices.Contains(detachable, state) || slices.Contains(unreached, state):
	case state == stateProvisioning && host.Spec.AutomatedCleaningMode != cleaningOff:
		preview.Fate = contract.FateWiped
	default:
		preview.Fate = contract.FatePoweredOff
	}
	if preview.FateWithWipe = preview.Fate; Wipeable(host) {
		preview.FateWithWipe = contract.FateWiped
	}
	return preview
}

// Wipeable reports whether the host has had something installed by metal3, which alone it will clean.
func Wipeable(host *kube.Record) bool { return stateOf(host) == stateProvisioned }

// Detach takes a host away from metal3, which then deletes it without touching its machine. It says what is still
// awaited, or "" once the host may go. A host in the middle of its own install cannot be detached, and is not waited for.
func Detach(ctx context.Context, hub *kube.Client, host *kube.Record) (waiting string, err error) {
	if stateOf(host) == "" {
		return "", nil
	}
	changes := map[string]*string{}
	// With the first the installer wipes even a detached host. With the second it would attach it again.
	for _, key := range []string{kube.AnnotationRemoveNode, kube.AnnotationKeepManaging} {
		if host.Annotated(key) {
			changes[key] = nil
		}
	}
	if !host.Annotated(kube.AnnotationDetached) || delayed(host) {
		changes[kube.AnnotationDetached] = new(kube.FieldManager)
	}
	if len(changes) > 0 {
		err = hub.Patch(ctx, host, kube.MetadataPatch{Annotations: changes})
	}
	if !slices.Contains(detachable, stateOf(host)) || len(changes) == 0 && host.Status.OperationalStatus == statusDetached {
		return "", err
	}
	return fmt.Sprintf("waiting for metal3 to detach %s, so that its machine keeps running%s", host.Ref(), obstacle(host)), err
}

// Attach hands a host back to metal3 with cleaning on, which then wipes and powers off its machine as it deletes the host.
// It says what is still awaited, or "" once metal3 has reached the BMC: with a BMC that fails it would skip the wipe in silence.
func Attach(ctx context.Context, hub *kube.Client, host *kube.Record) (waiting string, err error) {
	if host.Spec.ExternallyProvisioned {
		return fmt.Sprintf("metal3 cannot wipe %s, which is externally provisioned", host.Ref()), nil
	}
	changes := map[string]*string{}
	// The installer's own way to a wipe starts with a drain, which never ends on a cluster that is losing every node.
	for _, key := range []string{kube.AnnotationDetached, kube.AnnotationPaused, kube.AnnotationRemoveNode} {
		if host.Annotated(key) {
			changes[key] = nil
		}
	}
	if !host.Annotated(kube.AnnotationKeepManaging) {
		changes[kube.AnnotationKeepManaging] = new("")
	}
	switch {
	case host.Spec.AutomatedCleaningMode != cleaningOn:
		err = hub.SetCleaningMode(ctx, host, cleaningOn)
	case len(changes) > 0:
		err = hub.Patch(ctx, host, kube.MetadataPatch{Annotations: changes})
	case host.Status.OperationalStatus == statusOK && host.Status.ErrorType == "":
		return "", nil
	}
	return fmt.Sprintf("waiting for metal3 to take %s back, so that it can wipe its machine%s", host.Ref(), obstacle(host)), err
}

func obstacle(host *kube.Record) string {
	switch {
	case host.Status.ErrorMessage != "":
		return "; the host says: " + host.Status.ErrorMessage
	case host.Annotated(kube.AnnotationPaused) && host.Status.OperationalStatus != statusDetached:
		return "; it does not while the host has the annotation " + kube.AnnotationPaused
	default:
		return ""
	}
}
