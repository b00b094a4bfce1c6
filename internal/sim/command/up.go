package command

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ztpflow/ztpflow/internal/sim"
	"github.com/ztpflow/ztpflow/internal/sim/apiserver"
)

type upFlags struct {
	kubeconfigs                []string
	listen, advertise, dataDir string
}

func (s *sandbox) up() *cobra.Command {
	var f upFlags
	cmd := &cobra.Command{
		Use: "up --kubeconfig-out FILE", Short: "Run a sandbox hub", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := requireFiles("--kubeconfig-out", f.kubeconfigs); err != nil {
				return err
			}
			if s.opts.SpokesListen, _, err = net.SplitHostPort(f.listen); err != nil {
				return fmt.Errorf("--listen must be HOST:PORT: %w", err)
			}
			if strings.Contains(f.advertise, "/") {
				return fmt.Errorf("--advertise must be HOST or HOST:PORT, not %q", f.advertise)
			}
			return outcome(s.runUp(cmd.Context(), f))
		},
	}
	cmd.Flags().StringArrayVar(&f.kubeconfigs, "kubeconfig-out", nil,
		"write the hub's kubeconfig to this `file`, once everything is ready; repeat it for several hubs")
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:0", "serve the API on this `address`")
	cmd.Flags().StringVar(&f.advertise, "advertise", "", "put this `HOST[:PORT]` in kubeconfigs (default: the listen address)")
	cmd.Flags().StringVar(&f.dataDir, "data-dir", "", "keep the hub's state in this `directory` (default: a temporary one)")
	return cmd
}

func (s *sandbox) runUp(ctx context.Context, f upFlags) error {
	dir, release, err := claimDir(f.dataDir)
	if err != nil {
		return err
	}
	defer release()
	for _, path := range f.kubeconfigs {
		if err := removeOwnKubeconfig(path); err != nil {
			return err
		}
	}
	host, port := splitAdvertised(f.advertise)
	listenHost, listenPort := splitAdvertised(f.listen)
	opts := apiserver.Options{Dir: dir, Hosts: strings.Fields(host)}
	var hubs []*rest.Config
	var files []readyFile
	for i, path := range f.kubeconfigs {
		opts.Listen = net.JoinHostPort(listenHost, portAfter(listenPort, i))
		server, err := apiserver.Start(ctx, opts)
		if err != nil {
			return err
		}
		defer server.Close()
		opts.Beside, opts.Dir = cmp.Or(opts.Beside, server), filepath.Join(dir, "hub-"+strconv.Itoa(i+2))

		public := server.Config()
		ownHost, ownPort := splitAdvertised(strings.TrimPrefix(public.Host, "https://"))
		s.opts.SpokesListen, s.opts.SpokesAdvertise = cmp.Or(s.opts.SpokesListen, "0.0.0.0"), cmp.Or(host, ownHost)
		public.Host = "https://" + net.JoinHostPort(s.opts.SpokesAdvertise, cmp.Or(portAfter(port, i), ownPort))
		kubeconfig, err := sim.Kubeconfig(public)
		if err != nil {
			return err
		}
		hubs, files = append(hubs, server.Config()), append(files, readyFile{path, kubeconfig})
	}
	return s.control(ctx, hubs, files...)
}

// portAfter gives further hubs the ports that follow a fixed one.
func portAfter(port string, n int) string {
	if number, err := strconv.Atoi(port); err == nil && number != 0 {
		return strconv.Itoa(number + n)
	}
	return port
}

func splitAdvertised(address string) (host, port string) {
	if host, port, err := net.SplitHostPort(address); err == nil {
		return host, port
	}
	return strings.Trim(address, "[]"), ""
}

// removeOwnKubeconfig spares a file that may hold the credentials of real clusters.
func removeOwnKubeconfig(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		existing, err := clientcmd.LoadFromFile(path)
		if err != nil || len(existing.Clusters) != 1 || existing.Clusters[sim.KubeconfigName] == nil {
			return fmt.Errorf("%s exists, and is not the kubeconfig of a sandbox: name another file", path)
		}
	}
	return removeStale(path)
}

// claimDir returns a directory that no other sandbox uses: a second etcd would wait for its database for ever.
func claimDir(dir string) (claimed string, release func(), err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "ztpsim-")
		return dir, func() { _ = os.RemoveAll(dir) }, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another sandbox is using %s", dir)
	}
	return dir, func() { _ = lock.Unlock() }, err
}
