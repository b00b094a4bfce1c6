package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

// Result is the outcome of a command.
type Result struct {
	Args           []string
	Code           int
	Stdout, Stderr string
}

// Output returns all that the command printed.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// OK requires that the command succeeded.
func (r Result) OK(t testing.TB) Result {
	t.Helper()
	return r.Exits(t, 0)
}

// Exits requires an exit status.
func (r Result) Exits(t testing.TB, code int) Result {
	t.Helper()
	require.Equal(t, code, r.Code, "the exit status of %v, which printed:\n%s", r.Args, r.Output())
	return r
}

// Decode reads JSON.
func Decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// Run runs a client command of ztpflow against the server.
func (s *Stack) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, s.clientEnv(), Binary(t, "ztpflow"), args...)
}

// Launch is Run in the background.
func (s *Stack) Launch(t testing.TB, args ...string) Program {
	t.Helper()
	return Launch(t, s.clientEnv(), Binary(t, "ztpflow"), args...)
}

func (s *Stack) clientEnv() []string {
	env := []string{"ZTPFLOW_SERVER=" + s.URL, "ZTPFLOW_TOKEN=" + s.token}
	if s.token != "" {
		env = append(env, "ZTPFLOW_CA_FILE="+s.path(certFile))
	}
	return env
}

// Run runs a program to its end, with more variables in its environment.
func Run(t testing.TB, env []string, program string, args ...string) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := group.Command(program, args...)
	cmd.Stdout, cmd.Stderr, cmd.Env = &stdout, &stderr, append(cmd.Env, env...)
	require.NoError(t, cmd.Start())
	limit := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	require.True(t, limit.Stop(), "gave up waiting for %v, which printed:\n%s%s", args, &stdout, &stderr)
	if !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return Result{args, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Answer is an HTTP response.
type Answer struct {
	Status int
	Body   string
}

// Is requires a status.
func (a Answer) Is(t testing.TB, status int) Answer {
	t.Helper()
	require.Equal(t, status, a.Status, a.Body)
	return a
}

// Get reads one of the server's paths.
func (s *Stack) Get(t testing.TB, path string) Answer {
	t.Helper()
	answer, err := s.send(t, http.MethodGet, path, "", nil)
	require.NoError(t, err)
	return answer
}

// Post sends JSON to one of the server's paths. Headers are given as a name, then a value.
func (s *Stack) Post(t testing.TB, path, body string, headers ...string) Answer {
	t.Helper()
	answer, err := s.send(t, http.MethodPost, path, body, append([]string{"Content-Type", "application/json"}, headers...))
	require.NoError(t, err)
	return answer
}

var httpClient = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: trusting()}}

func (s *Stack) send(t testing.TB, method, path, body string, headers []string) (Answer, error) {
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return Answer{}, err
	}
	data, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, string(data)}, errors.Join(err, response.Body.Close())
}

// Route returns a unit's path in the API.
func Route(unit contract.UnitID) string {
	return "/api/v1/" + strings.TrimSuffix(string(unit.Kind), "s") + "s/" + unit.Name
}

// Status returns what a unit says now.
func (s *Stack) Status(t testing.TB, unit contract.UnitID) contract.Status {
	t.Helper()
	return Decode[contract.Status](t, s.Get(t, Route(unit)).Is(t, http.StatusOK).Body)
}

// Condition is something to wait for in a status.
type Condition = func(contract.Status) bool

// Await waits until a unit is in a phase, and meets every condition.
func (s *Stack) Await(t testing.TB, unit contract.UnitID, phase contract.Phase, conditions ...Condition) (status contract.Status) {
	t.Helper()
	s.Servers[0].Await(t, fmt.Sprintf("%s in %s", unit, phase), func() error {
		answer := s.Get(t, Route(unit))
		if answer.Status != http.StatusOK {
			return Want(false, answer)
		}
		status = Decode[contract.Status](t, answer.Body)
		// What a unit last published has only some of the fields.
		whole := !slices.ContainsFunc(status.Outages, func(o contract.Outage) bool { return o.Halts })
		return Want(whole && status.Phase == phase && meets(status, conditions), answer.Body)
	})
	return status
}

// Says holds when the message has each of the texts.
func Says(texts ...string) Condition {
	return func(s contract.Status) bool {
		for _, text := range texts {
			if !strings.Contains(s.Message, text) {
				return false
			}
		}
		return true
	}
}

// At holds when the unit has acted on a commit.
func At(commit string) Condition {
	return func(s contract.Status) bool { return s.Commit == commit && !s.Busy }
}

// Stale holds while the unit's definition cannot be used.
func Stale(s contract.Status) bool { return s.Stale }

// Stalled holds when a wait has passed its deadline.
func Stalled(s contract.Status) bool { return s.Stalled }

// Deprovision confirms the deletion of a unit through the API, and does not wait for it.
func (s *Stack) Deprovision(t testing.TB, unit contract.UnitID) {
	t.Helper()
	s.Post(t, Route(unit)+"/deprovision", toJSON(contract.Command{Confirm: unit.Name})).Is(t, http.StatusOK)
}

// Ready lands the sites and waits until each is Ready.
func (e Env) Ready(t testing.TB, sites ...Site) {
	t.Helper()
	for _, site := range sites {
		e.Repo.Add(t, site)
	}
	e.Repo.Land(t)
	for _, site := range sites {
		// The hub labels a cluster with its version last, and a test that goes on must not meet that change.
		e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.Version != "" })
	}
}
