package server

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/doctor"
)

// ForDoctor checks the settings, and returns what a server with them would depend on. With as, the hub is asked as that user.
func (s *Settings) ForDoctor(as string) (doctor.Settings, error) {
	s.forDoctor = true
	if err := s.check(); err != nil {
		return doctor.Settings{}, err
	}
	settings := doctor.Settings{
		ReferenceDir: s.worker.ReferenceDir, DataDir: s.worker.DataDir, Namespace: s.temporal.namespace, Notify: s.worker.Notify,
		Observes: s.observe, Ports: map[string]int{"--temporal-port": s.temporal.port, "--ui-port": s.temporal.uiPort},
	}
	for _, h := range s.hubs {
		hub := doctor.Hub{
			Name: h.name, Paths: h.reads, TALM: *h.talm, SiteConfigOperator: *h.operator, ClusterProxy: h.proxy,
			ReviewsTokens: s.access.hubTokens && h.kubeconfig == s.tokensKubeconfig(),
		}
		if s.serves(h) {
			hub.Config = func() (*rest.Config, error) {
				config, err := HubConfig(h.kubeconfig)
				if err == nil && as != "" {
					config.Impersonate = rest.ImpersonationConfig{UserName: as}
				}
				return config, err
			}
		}
		settings.Hubs = append(settings.Hubs, hub)
	}
	for _, r := range s.worker.Repos {
		host, _ := r.GitHost() // check has refused what is wrong with it.
		settings.Repos = append(settings.Repos, doctor.Repo{Name: r.Name, SignersFile: r.SignersFile, Remote: r.Remote(), Host: host})
	}
	options := s.temporal.options
	options.Namespace, options.Logger = s.temporal.namespace, sdkLog{zap.NewNop(), context.Background()}
	dial := func(ctx context.Context) (client.Client, error) { return dialOnce(ctx, options) }
	if s.temporal.outside() {
		settings.Temporal = dial
	} else if s.temporal.port != 0 && holdsDataDir(s.worker.DataDir) {
		options.HostPort, settings.Embedded = net.JoinHostPort("127.0.0.1", strconv.Itoa(s.temporal.port)), dial
	}
	return settings, nil
}

// holdsDataDir reports whether a server has run there. If not, whatever answers on Temporal's port is another's.
func holdsDataDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "git.lock"))
	return err == nil
}
