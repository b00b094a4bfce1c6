package addons

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	// restartSteps is how long a klusterlet takes to start again and register.
	restartSteps = 2
	// secondsPerStep turns hubConnectionTimeoutSeconds into steps.
	secondsPerStep = 10
)

// klusterlets plays the registration agent of each spoke, which chooses its hub.
type klusterlets struct {
	*world.Shared
	owned *ownership
}

func registerKlusterlets(shared *world.Shared, owned *ownership) {
	first := shared.Hubs[0]
	c := first.NewController(workManager, klusterlets{shared, owned}.reconcile)
	first.OnTouch(func(site string) { c.Wake(engine.Key{Name: site}) })
}

// candidate is what a bootstrap kubeconfig leads to.
type candidate struct {
	// hub is nil if the kubeconfig has the address and the authority of none.
	hub *world.World
	// account names the cluster whose bootstrap account the token is of. It is empty if the hub does not take the token.
	account string
}

func (a klusterlets) resolve(kubeconfig string) (c candidate) {
	// The text is only read: a kubeconfig may name files and programs.
	config, err := clientcmd.Load([]byte(kubeconfig))
	if err != nil || config.Contexts[config.CurrentContext] == nil {
		return c
	}
	current := config.Contexts[config.CurrentContext]
	server, user := config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo]
	i := slices.IndexFunc(a.Hubs, func(w *world.World) bool {
		return server != nil && server.Server == w.Config.Host && slices.Equal(server.CertificateAuthorityData, w.Config.CAData)
	})
	if i < 0 || user == nil {
		return c
	}
	c.hub = a.Hubs[i]
	_, name, _ := strings.Cut(user.Token, ".")
	if mc := c.hub.ManagedClusters.Get("", name); mc != nil && user.Token == bootstrapToken(mc) {
		c.account = name
	}
	return c
}

// usable is the agent's own check of a kubeconfig. It cannot tell whether its registration will be approved.
func (c candidate) usable(site string) bool {
	return c.account != "" && c.hub.ReachedBy(site) && (c.hub.Accepts(site) || c.hub.ManagedClusters.Get("", site) == nil)
}

func (a klusterlets) reconcile(_ context.Context, p *engine.Pass) error {
	site := p.Key.Name
	k, _ := a.Klusterlet(site)
	if len(k.Kubeconfigs) == 0 || !a.Online(site) || !a.Spokes.Heard(site) {
		return nil
	}
	var candidates []candidate
	for _, kubeconfig := range k.Kubeconfigs {
		candidates = append(candidates, a.resolve(kubeconfig))
	}
	listed := k.Hub != nil && !k.Left && slices.ContainsFunc(candidates, func(c candidate) bool { return c.hub == k.Hub })
	if listed && stays(p, k) {
		a.evict(p, k.Hub)
		return nil
	}
	if k.Hub != nil && a.SpokeFault(site, world.FaultSwitch) == "hold" || !p.Waited("restart", restartSteps) {
		return nil
	}
	i := slices.IndexFunc(candidates, func(c candidate) bool { return c.usable(site) })
	switch {
	case i < 0 && listed:
		// It keeps its certificate, and tries again.
	case i < 0 || candidates[i].account != site:
		// A hub approves the registration only of the cluster's own bootstrap account.
		a.EditKlusterlet(site, func(k *world.Klusterlet) { k.Left = true })
	default:
		chosen := candidates[i].hub
		if k.Hub != nil && k.Hub != chosen {
			a.Record.Note(site, fmt.Sprintf("switched to hub %d", slices.Index(a.Hubs, chosen)+1))
		}
		a.EditKlusterlet(site, func(k *world.Klusterlet) { k.Hub, k.Left = chosen, false })
	}
	return nil
}

// stays reports whether a klusterlet has no cause to choose again: its hub has not refused it, nor been lost for long.
func stays(p *engine.Pass, k world.Klusterlet) bool {
	switch site := p.Key.Name; {
	case k.TimeoutSeconds == 0:
		return true
	case k.Hub.ReachedBy(site):
		return k.Hub.Accepts(site)
	}
	return !p.Waited("timeout", k.TimeoutSeconds/secondsPerStep)
}
