package command

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ztpflow/ztpflow/internal/sim/webhook"
)

func (s *sandbox) attach() *cobra.Command {
	var kubeconfigs []string
	var ready string
	cmd := &cobra.Command{
		Use: "attach --kubeconfig FILE", Short: "Run only the controllers, on a test API server on this machine", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// There is no default: $KUBECONFIG may well be a real hub.
			if err := requireFiles("--kubeconfig", kubeconfigs); err != nil {
				return err
			}
			return outcome(s.runAttach(cmd.Context(), kubeconfigs, ready))
		},
	}
	cmd.Flags().StringArrayVar(&kubeconfigs, "kubeconfig", nil,
		"an administrator's kubeconfig `file` for the API server; repeat it for several hubs")
	cmd.Flags().StringVar(&ready, "ready-file", "", "create this `file` once everything is ready")
	return cmd
}

func (s *sandbox) runAttach(ctx context.Context, kubeconfigs []string, ready string) (err error) {
	var hubs []*rest.Config
	for _, kubeconfig := range kubeconfigs {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		if err != nil {
			return fmt.Errorf("read %s: %w", kubeconfig, err)
		}
		if err := requireLoopback(config.Host); err != nil {
			return err
		}
		if slices.ContainsFunc(hubs, func(other *rest.Config) bool { return other.Host == config.Host }) {
			return fmt.Errorf("%s names %s again: each hub needs an API server of its own", kubeconfig, config.Host)
		}
		hubs = append(hubs, config)
	}
	if err := removeStale(ready); err != nil {
		return err
	}
	for _, config := range hubs {
		hooks, failure := webhook.Start(ctx, config)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, hooks.Close()) }()
	}
	return s.control(ctx, hubs, readyFile{ready, []byte("ready\n")})
}

// requireLoopback keeps the sandbox off real hubs, where its webhooks alone would fail every write to a site.
func requireLoopback(server string) error {
	address, _, err := rest.DefaultServerURL(server, "", schema.GroupVersion{}, true)
	if err != nil {
		return err
	}
	if host := address.Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("the API server is at %s: attach works only with one on this machine's loopback", address.Host)
	}
	return nil
}
