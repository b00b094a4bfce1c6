package install

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// machines remembers which host last booted each machine, by its MAC and by its BMC. A machine
// outlives its host, and metal3 does not know that two hosts name the same one. All hubs share it.
type machines struct {
	mu   sync.Mutex
	last map[string]occupant
	// configured has the host through which an image-based install used up each machine's prepared disk, by its BMC.
	configured sync.Map
	// installers has the *hub that last began to install each site.
	installers sync.Map
	// hosts is empty unless there are several hubs.
	hosts []hostIndex
}

type occupant struct {
	hub        *hub
	site, host string
	uid        types.UID
}

type hostIndex struct {
	*hub
	byAddress *engine.Index[*world.Host]
}

func addressesOf(host *world.Host) []string {
	_, bmc, _ := strings.Cut(host.Spec.BMC.Address, "://")
	addresses := []string{strings.ToLower(host.Spec.MAC), strings.ToLower(strings.TrimSuffix(bmc, "/"))}
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
}

// boot records, on the site that last had a host's machine, that it has been installed over.
func (h *hub) boot(ctx context.Context, host *world.Host) error {
	h.machines.mu.Lock()
	defer h.machines.mu.Unlock()
	now := occupant{h, h.SiteOf(host), host.Name, host.UID}
	for _, address := range addressesOf(host) {
		if last, used := h.machines.last[address]; used && last.uid != now.uid {
			if err := h.Record.Set(ctx, last.site, map[string]string{"host." + last.host + ".installedOverBy": now.site}); err != nil {
				return err
			}
		}
		h.machines.last[address] = now
	}
	return nil
}

// keepOff records that a host which is not online powers off a machine that another hub has booted.
func (h *hub) keepOff(ctx context.Context, host *world.Host) error {
	h.machines.mu.Lock()
	defer h.machines.mu.Unlock()
	for _, address := range addressesOf(host) {
		if last, used := h.machines.last[address]; used && last.hub != h {
			return h.Record.Set(ctx, last.site, map[string]string{"host." + last.host + ".poweredOff": "true"})
		}
	}
	return nil
}

// wipe forgets what ran on a host's machine.
func (h *hub) wipe(host *world.Host) {
	h.machines.mu.Lock()
	defer h.machines.mu.Unlock()
	maps.DeleteFunc(h.machines.last, func(address string, last occupant) bool {
		return last.uid == host.UID || last.hub != h && slices.Contains(addressesOf(host), address)
	})
}

// live reports whether metal3 drives a host's BMC, or is about to. The annotation alone detaches no host that has yet to register.
func live(host *world.Host) bool {
	state := host.Status.Provisioning.State
	detachable := slices.Contains(detachableStates, state) || state == "" && host.Annotated(statusAnnotation)
	return !host.Annotated(pausedAnnotation) && state != hostDeleting && (!host.Annotated(detachedAnnotation) || !detachable)
}

// noteLiveTwice records that two hubs drive one machine.
func (h *hub) noteLiveTwice(ctx context.Context, _ *engine.Pass, host *world.Host) error {
	for _, other := range h.machines.hosts {
		if other.hub == h || !live(host) {
			continue
		}
		for _, address := range addressesOf(host) {
			twins := other.byAddress.Get(address)
			if i := slices.IndexFunc(twins, live); i >= 0 {
				if err := h.recordOverlap(ctx, host, other.hub, twins[i]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// recordOverlap asks both hubs first, since the watch of one may lag behind the other's.
func (h *hub) recordOverlap(ctx context.Context, host *world.Host, other *hub, twin *world.Host) error {
	if current, err := other.Hosts.Unchanged(ctx, twin); !current {
		return err
	}
	if current, err := h.Hosts.Unchanged(ctx, host); !current {
		return err
	}
	fact := map[string]bool{"liveOnTwoHubs": true}
	if err := other.recordHost(ctx, twin, fact); err != nil {
		return err
	}
	return h.recordHost(ctx, host, fact)
}

func (h *hub) useDisk(host *world.Host) { h.machines.configured.Store(host.Spec.BMC.Address, host.UID) }

// diskIsUsed reports whether a host's machine would boot an earlier cluster, and ignore the image that configures a new one.
func (h *hub) diskIsUsed(host *world.Host) bool {
	user, used := h.machines.configured.Load(host.Spec.BMC.Address)
	return used && user != host.UID && h.HostFault(host, world.FaultDisk) == ""
}
