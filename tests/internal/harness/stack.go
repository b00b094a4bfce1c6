package harness

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// WebhookSecret is the secret of every server's webhook.
const WebhookSecret = "fake-webhook-secret"

// poolSize is how many stacks the tests share. Starting one costs as much as several tests.
const poolSize = 3

// PlainFolder is a second --path of the shared stacks, empty at first, and so a unit of its own.
const PlainFolder = "hub/plain"

// Stack is a hub, a Git repository and a ztpflow server, with a proxy between the server and
// the hub. The server never polls within a test's time, so only what a test does makes it look.
type Stack struct {
	// Hub and Proxy are those of the first of Hubs.
	Hub   *Hub
	Proxy *Proxy
	Hubs  []*NamedHub
	Repo  *Repo
	// URL is the server's HTTP address.
	URL string
	// TemporalAddress and TemporalNamespace say where the workflows run.
	TemporalAddress, TemporalNamespace string
	// Servers are the ztpflow processes. The first has the API.
	Servers []*Service
	// APIServer is the first hub's kube-apiserver. It is nil on the sandbox's own hub.
	APIServer *Service
	// Program, if set, is the ztpflow that the servers are started from, in place of this checkout's.
	Program string

	dir       string
	bare      bool
	commands  []string
	serveArgs []string
	// kubeconfig is set if the servers have another than the usual one.
	kubeconfig string
	// observerToken has only the rights of deploy/observe. It is empty on the sandbox's own hub.
	observerToken string
	env           []string
	// token is what the stack calls a Secure API with.
	token string
	// serverURLs are where each of Servers answers probes and serves its metrics.
	serverURLs []string
	// hasWorkflows is false until a server is ready, and while one only observes.
	hasWorkflows bool
	// yields lowers the priority of the stack's programs. The run's one Temporal serves many such
	// stacks, and an equal share of a small machine would starve it.
	yields bool
	// temporalPort is 0 unless Temporal is embedded.
	temporalPort int
	programs     []Program
	// users are the tests that have borrowed the stack.
	users []string
}

// Env is a stack while one test has it.
type Env struct{ *Stack }

// Options describe a stack.
type Options struct {
	// Flags are added to those of every ztpflow server.
	Flags  []string
	Layout Layout
	// Hubs names several hubs over the same machines. Each reads sites/<its name> and policies.
	Hubs []string
	// OneHubAtFirst gives the servers only the first of Hubs, with no name, until NameHubs.
	OneHubAtFirst bool
	// Env is added to the environment of every ztpflow server.
	Env []string
	// Program is the stack's first Program.
	Program string
	// Secure gives the API TLS and tokens. The stack then calls it with the strongest role.
	Secure bool
	// Workers is the number of those in the layout Apart, which is 2 unless set.
	Workers int
	// Bare is for measuring: usually one serve, directly on stock kube-apiserver, with no proxy and no controllers.
	Bare bool
	// Before runs once the hub and the repository exist, and before any server does.
	Before func(*Stack)
	// Seed fills the repository before its first commit.
	Seed func(*Repo)
}

// Start starts a stack for one test, for what would disturb others: restarts, flags, broken watches.
func Start(t testing.TB, options Options) Env {
	t.Helper()
	needBackend(t)
	// A benchmark runs alone, and closes its stacks long before its cleanup.
	if _, isBenchmark := t.(*testing.B); !isBenchmark {
		ownStacks <- struct{}{}
		t.Cleanup(func() { <-ownStacks })
	}
	s := &Stack{}
	t.Cleanup(s.stop)
	s.start(t, options)
	return Env{s}
}

// ownStacks bounds those of Start. With all at once, a small machine would starve each past its patience.
var ownStacks = make(chan struct{}, 4)

// pool holds the stacks that are not lent out. A nil one has yet to be started.
var pool = func() chan *Stack {
	stacks := make(chan *Stack, poolSize)
	for range poolSize {
		stacks <- nil
	}
	return stacks
}()

// Shared makes the test parallel, and lends it a stack that other tests use before and after it.
// What it adds stays there, so it must use names of its own, and leave the repository valid.
func Shared(t *testing.T) Env {
	t.Helper()
	needBackend(t)
	t.Parallel()
	s := <-pool
	// Under -count a test comes again with the same names, and needs a fresh hub.
	if s != nil && slices.Contains(s.users, t.Name()) {
		s.stop()
		s = nil
	}
	t.Cleanup(func() {
		if t.Failed() {
			s.stop()
			s = nil
		}
		pool <- s
	})
	if s == nil {
		s = &Stack{}
		s.start(t, SharedOptions(t))
	} else {
		s.watch(t)
	}
	s.users = append(s.users, t.Name())
	return Env{s}
}

// SharedOptions describe a shared stack. A test that touches every unit starts its own with them, since others leave theirs at work.
func SharedOptions(t testing.TB) Options {
	return Options{
		Flags: []string{"--stall-blocked", "2s", "--stall-teardown", "2s", "--path", ".", "--path", PlainFolder},
		Seed: func(r *Repo) {
			r.Write(t, Files{PlainFolder + "/kustomization.yaml": Kustomization(nil, nil)})
			r.Add(t)
		},
	}
}

func needBackend(t testing.TB) {
	t.Helper()
	if Stock(t) {
		needStock(t)
		needPostgres(t)
	}
}

func (s *Stack) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Stack) launch(t testing.TB, path string, args ...string) Program {
	t.Helper()
	log := s.path(filepath.Base(path) + ".log")
	if s.yields {
		path, args = "nice", append([]string{"-n", "10", path}, args...)
	}
	p := launch(t, log, append([]string{"ZTPFLOW_WEBHOOK_SECRET=" + WebhookSecret}, s.env...), path, args...)
	s.programs = append(s.programs, p)
	return p
}

func (s *Stack) start(t testing.TB, options Options) {
	var err error
	s.dir, err = os.MkdirTemp(group.Dir, "stack-")
	require.NoError(t, err)
	s.watch(t)

	_, measures := t.(*testing.B)
	if !measures {
		// A test's programs live for seconds, and processor time is scarcer than memory.
		s.env = []string{"GOGC=300"}
	}
	s.yields = Stock(t) && options.Layout == Usual && !measures
	if s.bare = options.Bare; s.bare && options.Layout == Usual {
		options.Layout = Alone
	}
	s.startHubs(t, options.Hubs)

	s.Repo = newRepo(t, s)
	if len(options.Hubs) > 0 {
		s.Repo.layOutHubs(t)
	}
	if options.Seed == nil {
		s.Repo.Add(t)
	} else {
		options.Seed(s.Repo)
	}
	s.Repo.Push(t, "Begin")

	s.env, s.Program = append(s.env, options.Env...), options.Program
	s.planServers(t, options)
	if options.Before != nil {
		options.Before(s)
	}
	s.Serve(t)
}

// Close ends the stack before its test does.
func (s *Stack) Close() { s.stop() }

func (s *Stack) stop() {
	s.record()
	for _, p := range slices.Backward(s.programs) {
		p.kill()
	}
	for _, hub := range s.Hubs {
		hub.Proxy.close()
	}
	_ = os.RemoveAll(s.dir) // The group's end would remove it too.
}

// watch checks at the test's end that no secret was logged, and shows the logs if it failed.
func (s *Stack) watch(t testing.TB) {
	t.Cleanup(func() {
		log := readText(s.path("ztpflow.log"))
		if HoldsPassword(log) || strings.Contains(log, WebhookSecret) {
			t.Error("the server's log holds a secret")
		}
		if !t.Failed() {
			return
		}
		t.Logf("ztpflow's log:\n%s\nztpflow's errors:\n%s", tail(log, ""), tail(log, "error"))
		t.Logf("the sandbox's warnings:\n%s", tail(readText(s.path("ztpsim.log")), "warn"))
		for _, hub := range s.Hubs {
			forbidden := hub.Proxy.Since(0, func(r Request) bool { return r.Status == http.StatusForbidden })
			t.Logf("requests that the hub forbade: %v", forbidden)
		}
	})
}

// HoldsPassword reports whether a text holds Password, as it is or in base64.
func HoldsPassword(text string) bool {
	return strings.Contains(text, Password) || strings.Contains(text, base64.RawStdEncoding.EncodeToString([]byte(Password)))
}
