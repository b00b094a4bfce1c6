package harness

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Request is what ztpflow asked of the hub.
type Request struct {
	// Verb is get, list, watch, create, update, patch, apply or delete.
	Verb string
	// Resource is a plural such as "baremetalhosts". It is empty for discovery.
	Resource, Namespace, Name string
	DryRun                    bool
	// Resumes is true for a watch that goes on from where an earlier request ended.
	Resumes bool
	Body    string
	// Status is the answer's code, or 0 until there is one.
	Status int
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s %s (%d)", r.Verb, r.Resource, strings.TrimPrefix(r.Namespace+"/"+r.Name, "/"), r.Status)
}

// Match picks requests.
type Match func(Request) bool

// Writes matches what may change the hub. An apply that changes nothing counts too.
func Writes(r Request) bool {
	return !r.DryRun && !slices.Contains([]string{"get", "list", "watch"}, r.Verb)
}

// Deletes matches deletions, but for the giving up of a place in the queue of installs.
func Deletes(r Request) bool {
	return Writes(r) && r.Verb == "delete" && (r.Namespace != "ztpflow" || !strings.HasPrefix(r.Name, "ticket."))
}

// OfHistory matches requests for the record that a unit keeps of its commits, phases and commands.
func OfHistory(r Request) bool {
	return r.Namespace == "ztpflow" && strings.HasPrefix(r.Name, "history.")
}

// Of matches requests for any of the resources.
func Of(resources ...string) Match {
	return func(r Request) bool { return slices.Contains(resources, r.Resource) }
}

// About matches requests whose namespace or name holds the text, and writes to a rollout's placement that lists such a name.
func About(text string) Match {
	return func(r Request) bool {
		listed := strings.HasPrefix(r.Name, "ztpflow-rollout-") && r.Resource != "placementbindings" && strings.Contains(r.Body, `"`+text)
		return listed || strings.Contains(r.Namespace, text) || strings.Contains(r.Name, text)
	}
}

// Not matches what m does not.
func Not(m Match) Match { return func(r Request) bool { return !m(r) } }

func all(matches []Match) Match {
	return func(r Request) bool {
		return !slices.ContainsFunc(matches, func(m Match) bool { return !m(r) })
	}
}

func parseRequest(req *http.Request, body []byte) Request {
	query := req.URL.Query()
	r := Request{Verb: strings.ToLower(req.Method), DryRun: query.Has("dryRun"), Body: string(body)}
	r.Resource, r.Namespace, r.Name = parsePath(req.URL.Path)
	var sent struct {
		Metadata struct{ Name string }
		DryRun   []string
	}
	// A body that is not JSON has neither field.
	_ = json.Unmarshal(body, &sent)
	switch {
	case query.Get("watch") == "true" || query.Get("watch") == "1":
		r.Verb = "watch"
		r.Resumes = query.Get("resourceVersion") != "" && query.Get("sendInitialEvents") != "true"
	case req.Method == http.MethodGet && r.Resource != "" && r.Name == "":
		r.Verb = "list"
	case req.Method == http.MethodPost:
		r.Verb, r.Name = "create", sent.Metadata.Name
	case req.Method == http.MethodPut:
		r.Verb = "update"
	case req.Method == http.MethodDelete:
		r.DryRun = r.DryRun || len(sent.DryRun) > 0
	case strings.HasPrefix(req.Header.Get("Content-Type"), "application/apply-patch"):
		r.Verb = "apply"
	}
	return r
}

// parsePath reads /api/VERSION/REST or /apis/GROUP/VERSION/REST.
func parsePath(path string) (resource, namespace, name string) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	prefix, ok := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if !ok || len(parts) <= prefix {
		return "", "", ""
	}
	parts = parts[prefix:]
	if len(parts) > 2 && parts[0] == "namespaces" {
		namespace, parts = parts[1], parts[2:]
	}
	if len(parts) > 1 {
		name = parts[1]
	}
	return parts[0], namespace, name
}
