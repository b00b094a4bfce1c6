package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/ztpflow/ztpflow/contract"
)

// executed is what a command line did.
type executed struct {
	status         int
	stdout, stderr string
}

func execute(t *testing.T, args ...string) executed {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, &stdout, &stderr)
	return executed{status, stdout.String(), stderr.String()}
}

// fakeScript holds the answers to each request, such as "GET /sites". The last one repeats.
// An answer is a fakeError, a fakeHangUp, or a body.
type fakeScript map[string][]any

type fakeHangUp struct{}

type fakeError struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

// fakeServer plays a script at ZTPFLOW_SERVER. The result returns the bodies posted so far.
func fakeServer(t *testing.T, script fakeScript) (posted func() []string) {
	var mu sync.Mutex
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		// On a reused connection the client would retry a hang-up by itself.
		w.Header().Set("Connection", "close")
		key := r.Method + " " + strings.TrimPrefix(r.URL.RequestURI(), "/api/v1")
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			bodies = append(bodies, string(body))
		}
		var answer any = fakeError{http.StatusNotFound, "it does not exist"}
		if answers := script[key]; len(answers) > 0 {
			answer, script[key] = answers[0], answers[min(1, len(answers)-1):]
		}
		switch answer := answer.(type) {
		case fakeHangUp:
			panic(http.ErrAbortHandler)
		case fakeError:
			w.WriteHeader(answer.Status)
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(server.Close)
	t.Setenv("ZTPFLOW_SERVER", server.URL)
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return bodies
	}
}

func fakeSite(phase contract.Phase, message string) contract.Status {
	return contract.Status{Summary: contract.Summary{UnitID: contract.Site("oslo-12"), Phase: phase, Message: message, Commit: "0123456789abcdef"}}
}
