package install

import (
	"context"
	"maps"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// machines remembers which host last booted each machine, by its MAC and by its BMC. A machine
// outlives its host, and metal3 does not know that two hosts name the same one.
type machines struct {
	mu   sync.Mutex
	last map[string]occupant
	// configured has the host through which an image-based install used up each machine's prepared disk, by its BMC.
	configured sync.Map
}

type occupant struct {
	site, host string
	uid        types.UID
}

// boot records, on the site that last had a host's machine, that it has been installed over.
func (h *hub) boot(ctx context.Context, host *world.Host) error {
	h.machines.mu.Lock()
	defer h.machines.mu.Unlock()
	if h.machines.last == nil {
		h.machines.last = map[string]occupant{}
	}
	_, bmc, _ := strings.Cut(host.Spec.BMC.Address, "://")
	now := occupant{h.SiteOf(host), host.Name, host.UID}
	for _, address := range []string{strings.ToLower(host.Spec.MAC), strings.ToLower(strings.TrimSuffix(bmc, "/"))} {
		if last, used := h.machines.last[address]; used && address != "" && last.uid != now.uid {
			if err := h.Record.Set(ctx, last.site, map[string]string{"host." + last.host + ".installedOverBy": now.site}); err != nil {
				return err
			}
		}
		h.machines.last[address] = now
	}
	return nil
}

// wipe forgets what ran on a host's machine.
func (h *hub) wipe(host *world.Host) {
	h.machines.mu.Lock()
	defer h.machines.mu.Unlock()
	maps.DeleteFunc(h.machines.last, func(_ string, last occupant) bool { return last.uid == host.UID })
}

func (h *hub) useDisk(host *world.Host) { h.machines.configured.Store(host.Spec.BMC.Address, host.UID) }

// diskIsUsed reports whether a host's machine would boot an earlier cluster, and ignore the image that configures a new one.
func (h *hub) diskIsUsed(host *world.Host) bool {
	user, used := h.machines.configured.Load(host.Spec.BMC.Address)
	return used && user != host.UID && h.HostFault(host, world.FaultDisk) == ""
}
