package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/tests/need"
)

// Layout says which ztpflow processes a stack has.
type Layout int

// The layouts.
const (
	// Usual is Alone on the sandbox's hub. On the stock one it is a serve and a worker, on the cluster.
	Usual Layout = iota
	// Alone is one serve, with Temporal in it.
	Alone
	// Apart is an api and Options.Workers workers, on the cluster.
	Apart
	// ByHub is an api and a worker for each of Options.Hubs. It needs no stock server.
	ByHub
)

// planServers chooses the commands, and the flags that they share.
func (s *Stack) planServers(t testing.TB, options Options) {
	address := child.Loopback(freePort(t))
	s.URL = "http://" + address
	s.serveArgs = append([]string{
		"--repo", s.Repo.remote, "--poll", "1h", "--kubeconfig", s.path("ztpflow.kubeconfig"),
		"--reference", filepath.Join(need.Root(t), "examples", "reference"), "--listen", address,
	}, options.Flags...)
	if options.OneHubAtFirst {
		s.serveArgs = append(s.serveArgs, repeat("--path", hubPaths(s.Hubs[0].Name))...)
	} else if len(options.Hubs) > 0 {
		s.NameHubs(t)
	}
	if options.Secure {
		s.secure(t, address)
	}
	switch {
	case options.Layout == ByHub:
		s.commands = []string{"api"}
		for _, hub := range s.Hubs {
			s.commands = append(s.commands, workerOf(hub.Name))
		}
		if !Stock(t) {
			s.borrowTemporal(t)
			return
		}
	case options.Layout == Apart:
		s.commands = append([]string{"api"}, slices.Repeat([]string{"worker"}, cmp.Or(options.Workers, 2))...)
	case options.Layout == Usual && Stock(t):
		s.commands = []string{"serve", "worker"}
	default:
		s.commands, s.temporalPort = []string{"serve"}, freePort(t)
		s.TemporalAddress, s.TemporalNamespace = child.Loopback(s.temporalPort), "default"
		return
	}
	cluster := TemporalCluster(t)
	s.TemporalAddress, s.TemporalNamespace = cluster.address, cluster.newNamespace(t)
}

// DataDir returns the first server's data directory.
func (s *Stack) DataDir() string { return s.dataDir(0) }

func (s *Stack) dataDir(server int) string { return s.path(fmt.Sprintf("data-%d", server)) }

// Serve starts the servers, again after Stop or Kill, and waits until they are ready.
func (s *Stack) Serve(t testing.TB) {
	t.Helper()
	s.ServeWith(t)
}

// ServeWith is Serve with more flags, this once. With --observe it starts one serve in every
// layout, which a stock hub allows only to read.
func (s *Stack) ServeWith(t testing.TB, flags ...string) {
	t.Helper()
	commands, temporal := s.commands, []string{"--temporal-address", s.TemporalAddress, "--temporal-namespace", s.TemporalNamespace}
	if s.temporalPort != 0 {
		temporal = []string{"--temporal-port", strconv.Itoa(s.temporalPort), "--ui-port", "0"}
	}
	token := ""
	if slices.Contains(flags, "--observe") || slices.Contains(s.serveArgs, "--observe") {
		commands, temporal, token = []string{"serve"}, nil, s.observerToken
	}
	for _, hub := range s.Hubs {
		hub.Proxy.actAs(token)
	}
	s.Servers, s.serverURLs, s.hasWorkflows = nil, nil, false
	for i, command := range commands {
		args, url := slices.Concat(strings.Fields(command), []string{"--data-dir", s.dataDir(i)}, temporal, s.serveArgs, flags), s.URL
		if args[0] == "worker" {
			address := child.Loopback(freePort(t))
			args, url = append(args, "--health-listen", address), "http://"+address
		}
		server := newService("ztpflow "+command,
			func(t testing.TB) Program { return s.launch(t, cmp.Or(s.Program, Binary(t, "ztpflow")), args...) },
			func(testing.TB) error { return answersOK(url + "/readyz") })
		server.Program = server.launch(t)
		s.Servers, s.serverURLs = append(s.Servers, server), append(s.serverURLs, url)
	}
	for _, server := range s.Servers {
		server.awaitReady(t)
	}
	s.hasWorkflows = temporal != nil
}

func answersOK(url string) error {
	response, err := httpClient.Get(url)
	if err != nil {
		return err
	}
	return errors.Join(Want(response.StatusCode == http.StatusOK, response.Status), response.Body.Close())
}

// Stop ends the servers with SIGTERM, and requires clean exits.
func (s *Stack) Stop(t testing.TB) {
	t.Helper()
	s.record()
	for _, server := range s.Servers {
		state := server.Stop(syscall.SIGTERM)
		require.True(t, state.Success(), "%s ended with %v", server.Name, state)
	}
}

// Kill ends the servers with SIGKILL.
func (s *Stack) Kill() {
	for _, server := range s.Servers {
		server.Kill()
	}
}

// LoseData takes away all that Temporal and the stopped servers have stored.
func (s *Stack) LoseData(t testing.TB) {
	t.Helper()
	for i := range s.commands {
		require.NoError(t, os.RemoveAll(s.dataDir(i)))
	}
	if s.temporalPort == 0 {
		s.TemporalNamespace = TemporalCluster(t).newNamespace(t)
	}
}
