package harness

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/child"
)

// PoliciesFolder is the path that every hub reads.
const PoliciesFolder = "policies"

// SitesFolder returns the path that only one hub reads.
func SitesFolder(hub string) string { return "sites/" + hub }

func hubPaths(hub string) []string { return []string{SitesFolder(hub), PoliciesFolder} }

// NamedHub is one of a stack's hubs.
type NamedHub struct {
	Name string
	*Hub
	Proxy *Proxy
	// Proxied is the path of a kubeconfig that leads through the proxy.
	Proxied string
}

// On returns one of Options.Hubs.
func (s *Stack) On(name string) *NamedHub {
	return s.Hubs[slices.IndexFunc(s.Hubs, func(hub *NamedHub) bool { return hub.Name == name })]
}

// Config returns the path of the servers' --config file, which NameHubs writes.
func (s *Stack) Config() string { return s.path("hubs.yaml") }

// NameHubs gives the servers every hub, from their next start.
func (s *Stack) NameHubs(t testing.TB) {
	t.Helper()
	config := fmt.Sprintf("repo: %q\nhubs:\n", s.Repo.remote)
	for _, hub := range s.Hubs {
		config += fmt.Sprintf("  - {name: %s, kubeconfig: %q, path: %s}\n", hub.Name, hub.Proxied, toJSON(hubPaths(hub.Name)))
	}
	writeFile(t, s.Config(), config)
	for _, flag := range []string{"--repo", "--kubeconfig", "--path", "--config"} {
		for i := slices.Index(s.serveArgs, flag); i >= 0; i = slices.Index(s.serveArgs, flag) {
			s.serveArgs = slices.Delete(s.serveArgs, i, i+2)
		}
	}
	s.serveArgs = append(s.serveArgs, "--config", s.Config())
}

func workerOf(hub string) string { return "worker --hub " + hub }

// Worker returns a hub's own worker, in the layout ByHub.
func (s *Stack) Worker(hub string) *Service {
	return s.Servers[slices.Index(s.commands, workerOf(hub))]
}

// borrowTemporal starts a serve only for a namespace of its Temporal. What it takes for a hub answers nothing, so it writes to none.
func (s *Stack) borrowTemporal(t testing.TB) {
	nowhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(nowhere.Close)
	writeKubeconfig(t, s.path("lender.kubeconfig"), clientcmdapi.Cluster{Server: nowhere.URL}, "")
	port := freePort(t)
	lender := launch(t, s.path("lender.log"), s.env, Binary(t, "ztpflow"), "serve", "--data-dir", s.path("lender"),
		"--repo", s.Repo.remote, "--path", PoliciesFolder, "--poll", "1h", "--kubeconfig", s.path("lender.kubeconfig"),
		"--listen", child.Loopback(freePort(t)), "--temporal-port", strconv.Itoa(port), "--ui-port", "0")
	s.programs = append(s.programs, lender)
	s.TemporalAddress = child.Loopback(port)
	s.TemporalNamespace = (&Cluster{address: s.TemporalAddress}).newNamespace(t)
}

func (r *Repo) layOutHubs(t testing.TB) {
	r.relist(t, PoliciesFolder)
	for _, hub := range r.stack.Hubs {
		r.relist(t, SitesFolder(hub.Name))
	}
}

// AddSites is Add, in the folder of one hub.
func (r *Repo) AddSites(t testing.TB, hub string, parts ...Part) {
	t.Helper()
	r.addIn(t, SitesFolder(hub), parts)
}

// AddPolicies is Add, in the folder that every hub reads.
func (r *Repo) AddPolicies(t testing.TB, parts ...Part) {
	t.Helper()
	r.addIn(t, PoliciesFolder, parts)
}

func (r *Repo) addIn(t testing.TB, dir string, parts []Part) {
	for _, part := range parts {
		for name, content := range part.Files() {
			r.Write(t, Files{path.Join(dir, name): content})
		}
	}
	r.relist(t, dir)
}

// RemoveSites is Remove, in the folder of one hub.
func (r *Repo) RemoveSites(t testing.TB, hub string, sites ...string) {
	t.Helper()
	for _, site := range sites {
		r.Remove(t, path.Join(SitesFolder(hub), site))
	}
	r.relist(t, SitesFolder(hub))
}

// MoveSite puts a site's folder in that of another hub, in the working copy.
func (r *Repo) MoveSite(t testing.TB, site, from, to string) {
	t.Helper()
	require.NoError(t, os.Rename(filepath.Join(r.Dir, SitesFolder(from), site), filepath.Join(r.Dir, SitesFolder(to), site)))
	r.layOutHubs(t)
}

// ReadyOn is Ready, for one of several hubs.
func (e Env) ReadyOn(t testing.TB, hub string, sites ...Site) {
	t.Helper()
	for _, site := range sites {
		e.Repo.AddSites(t, hub, site)
	}
	e.Repo.Land(t)
	for _, site := range sites {
		e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.Version != "" })
	}
}

// ClearFault ends a fault on every hub, since a copy of a site's namespace takes its faults along.
func (s *Stack) ClearFault(t testing.TB, site, fault string) {
	t.Helper()
	for _, hub := range s.Hubs {
		if namespace := hub.Find(t, "Namespace", "", site); namespace != nil && namespace.GetDeletionTimestamp() == nil {
			hub.ClearFault(t, site, fault)
		}
	}
}

// RequireUnharmed checks the sandbox's record: the site was installed once, and no hub has done anything to its machines since.
func (s *Stack) RequireUnharmed(t testing.TB, site Site) {
	t.Helper()
	require.Equal(t, "1", s.Hub.Record(t, site.Name, "installs"), "the installs of %s", site.Name)
	for _, host := range site.Hosts() {
		for fact, want := range map[string]string{
			"poweredOff": "false", "wiped": "false", "installedOverBy": "", "liveOnTwoHubs": "", "nodeRemoved": "",
		} {
			require.Equal(t, want, s.Hub.Record(t, site.Name, "host."+host.Name+"."+fact), "%s of %s", fact, host.Name)
		}
	}
}
