package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	roleWorker             = "worker"
	labelAgentHost         = "agent-install.openshift.io/bmh"
	annotationDetached     = "baremetalhost.metal3.io/detached"
	annotationRemoveNode   = "bmac.agent-install.openshift.io/remove-agent-and-node-on-delete"
	annotationDrainStatus  = "bmac.agent-install.openshift.io/drain-status"
	annotationDrainTimeout = "bmac.agent-install.openshift.io/drain-timeout"
	// defaultDrainTimeout stands in for the installer's own, which is none.
	defaultDrainTimeout = "30m"
)

// RemoveNode does what can be done now to drain and delete a worker, and says what it waits for.
// It returns "" when nothing is left to do.
func (h *Hub) RemoveNode(ctx context.Context, removal wire.NodeRemoval) (waiting string, err error) {
	if _, err := h.fence(ctx, removal.Owner); err != nil {
		return "", err
	}
	host, agents, err := h.partsOf(ctx, removal.Unit, removal.Node)
	switch {
	case err != nil:
		return "", err
	case host == nil && len(agents) == 0:
		return "", nil
	case host == nil:
		return awaitingDeletion(agents), nil
	case host.DeletionTimestamp != nil:
		return awaitingDeletion([]*Record{host}), nil
	}
	_, marked := host.Annotations[annotationRemoveNode]
	detached, isDetached := host.Annotations[annotationDetached]
	switch {
	case removal.Withdrawn:
		return "", h.unmark(ctx, host)
	case !marked:
		err = h.patch(ctx, host, metadataPatch{Annotations: map[string]*string{
			annotationRemoveNode: new("true"), annotationDrainTimeout: new(cmp.Or(host.Annotations[annotationDrainTimeout], defaultDrainTimeout)),
		}})
	case !isDetached || strings.Contains(detached, `"delay"`):
		if err = h.freeMachine(ctx, removal.Owner, host); err == nil {
			err = h.deleteIfStillOurs(ctx, host)
		}
	}
	// Until the installer has delayed it, metal3 would delete a detached host undrained.
	return fmt.Sprintf("waiting for the installer to take over the deletion of %s", host.Ref()), err
}

// unmark takes back the first step of a removal. Left there, the mark would make a later deprovision wipe the machine.
func (h *Hub) unmark(ctx context.Context, host *Record) error {
	return h.patch(ctx, host, metadataPatch{Annotations: map[string]*string{annotationRemoveNode: nil}})
}

// unmarkHosts is for nodes that are back in Git after the workflow that was removing them was lost.
func (a *applier) unmarkHosts(ctx context.Context) error {
	for _, object := range a.Objects {
		host := a.seen[object.Ref()]
		if !isWorker(object) || host == nil || host.GetDeletionTimestamp() != nil || a.DryRun {
			continue
		}
		if slices.ContainsFunc(host.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == patchManager && fieldsOf(&e).at("metadata", "annotations", annotationRemoveNode) != nil
		}) {
			if err := a.hub.unmark(ctx, recordOfMetadata(kindHost, host)); err != nil {
				return err
			}
		}
	}
	return nil
}

// partsOf returns a node's host, if it is still there, and those of its Agents that are being deleted.
func (h *Hub) partsOf(ctx context.Context, site contract.UnitID, node wire.Node) (host *Record, agents []*Record, err error) {
	if host, err = h.Get(ctx, ref(kindHost, site.Name, node.Name)); err != nil {
		return nil, nil, err
	}
	if host != nil && (string(host.UID) != node.UID || host.owner != site) {
		return nil, nil, nil
	}
	agents, err = h.List(ctx, kindAgent, site.Name)
	if isMissingAPI(err) {
		err = nil
	}
	return host, slices.DeleteFunc(agents, func(r *Record) bool { return !r.isAgentOf(node.Name) || r.DeletionTimestamp == nil }), err
}

func (r *Record) isAgentOf(host string) bool {
	name := r.Labels[labelAgentHost]
	return name == host || len(host) > maxNameLength && name != "" && strings.HasPrefix(host, name)
}

// joining says which worker of an installed cluster has yet to join, and why.
func joining(ctx context.Context, hub Reader, site string) (string, error) {
	hosts, err := hub.List(ctx, kindHost, site)
	hosts = slices.DeleteFunc(hosts, func(r *Record) bool {
		return r.Annotations[annotationHostRole] != roleWorker || r.DeletionTimestamp != nil
	})
	if err != nil || len(hosts) == 0 {
		return "", err
	}
	agents, err := hub.List(ctx, kindAgent, site)
	slices.SortFunc(hosts, byName)
	for _, host := range hosts {
		_, detached := host.Annotations[annotationDetached]
		why := "it has not booted yet"
		// A restored hub has no status, and there a host that is detached has joined long ago.
		joined := detached && host.Status.Provisioning.State == ""
		if i := slices.IndexFunc(agents, func(r *Record) bool { return r.isAgentOf(host.Name) }); i >= 0 {
			installed := agents[i].condition("Installed")
			joined, why = joined || installed.isTrue(), cmp.Or(installed.Message, "it has booted")
		}
		if !joined {
			return fmt.Sprintf("waiting for worker %s to join: %s", host.Name, cmp.Or(host.Status.ErrorMessage, why)), err
		}
	}
	return "", err
}
