package spokes

import (
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	addressPrefix = "/spokes/"
	maxPatch      = 1 << 20
)

// answer is made under the spoke's lock, and written after it.
type answer struct {
	code        int
	contentType string
	body        []byte
}

// hangUp is the answer of a machine that is not there.
var hangUp = answer{}

func (f *Fleet) serve(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path+"/", proxyPrefix) {
		f.serveProxy(w, r)
		return
	}
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, addressPrefix), "/")
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPatch))
	s, reply := f.find(name), hangUp
	switch {
	case s == nil:
	case subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.token)) != 1:
		reply = failure(http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "Unauthorized")
	case err != nil:
		reply = failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	case r.Method == http.MethodGet:
		s.read(func(c *cluster) { reply = c.answer(r, path, nil) })
	default:
		s.change(func(c *cluster) { reply = c.answer(r, path, body) })
	}
	if reply.code == hangUp.code {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", reply.contentType)
	w.WriteHeader(reply.code)
	_, _ = w.Write(reply.body)
}

func encoded[T any](code int, value T) answer {
	body, err := json.Marshal(value)
	if err != nil {
		return answer{http.StatusInternalServerError, "text/plain", []byte(err.Error())}
	}
	return answer{code, "application/json", body}
}

func status(code int, reason metav1.StatusReason, message string) metav1.Status {
	return metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: message, //nolint:gosec // An HTTP status.
	}
}

func failure(code int, reason metav1.StatusReason, message string) answer {
	return encoded(code, status(code, reason, message))
}

func notServed() answer {
	return failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
}

func notFound(of api, name string) answer {
	missing := status(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf("%s %q not found", of.resource, name))
	missing.Details = &metav1.StatusDetails{Kind: of.resource, Name: name}
	return encoded(http.StatusNotFound, missing)
}

func (c *cluster) answer(r *http.Request, path string, body []byte) answer {
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	switch {
	case c.offline || c.agent.down || c.faults.has(faultAPI, "unreachable") && fromHub(r) || c.outage > outageSteps/3:
		return hangUp
	case c.outage > 0:
		return failure(http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, "the server is starting")
	case path == "api":
		return encoded(http.StatusOK, metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}})
	case path == "apis":
		return encoded(http.StatusOK, c.groups())
	case parts[0] == "api" && len(parts) >= 2:
		return c.answerGroup(r, parts[1], parts[2:], body)
	case parts[0] == "apis" && len(parts) >= 3:
		return c.answerGroup(r, parts[1]+"/"+parts[2], parts[3:], body)
	default:
		return notServed()
	}
}

// answerGroup serves [namespaces/<namespace>/]<resource>[/<name>[/log]].
func (c *cluster) answerGroup(r *http.Request, groupVersion string, parts []string, body []byte) answer {
	if len(parts) == 0 {
		if list := c.resources(groupVersion); len(list.APIResources) > 0 {
			return encoded(http.StatusOK, list)
		}
		return notServed()
	}
	namespace := ""
	if parts[0] == "namespaces" && len(parts) > 2 {
		namespace, parts = parts[1], parts[2:]
	}
	apis := c.apis()
	i := slices.IndexFunc(apis, func(a api) bool { return a.groupVersion == groupVersion && a.resource == parts[0] })
	if i < 0 {
		return notServed()
	}
	if name := strings.Join(parts[1:], "/"); c.writesPlain(r, apis[i], namespace, name) {
		return c.writePlain(r, apis[i], namespace, name, body)
	}
	objects := c.objects(apis[i], namespace)
	switch {
	case r.URL.Query().Has("watch") || r.Method != http.MethodGet && (r.Method != http.MethodPatch || len(parts) != 2):
		return failure(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed, "a simulated spoke serves get, list and patch")
	case len(parts) == 1:
		return list(apis[i], objects)
	}
	j := slices.IndexFunc(objects, func(o object) bool { return o.head().Metadata.Name == parts[1] })
	switch {
	case j < 0:
		return notFound(apis[i], parts[1])
	case r.Method == http.MethodPatch:
		return patch(objects[j], r.Header.Get("Content-Type"), body)
	case len(parts) == 2:
		return encoded(http.StatusOK, stamped(objects[j]))
	case apis[i] == pods && parts[2] == "log":
		return c.answerLog(r, namespace)
	default:
		return notServed()
	}
}

func list(of api, objects []object) answer {
	for _, o := range objects {
		stamped(o)
	}
	return encoded(http.StatusOK, struct {
		metav1.TypeMeta
		Items []object `json:"items"`
	}{metav1.TypeMeta{APIVersion: of.groupVersion, Kind: of.kind + "List"}, objects})
}

func (c *cluster) answerLog(r *http.Request, namespace string) answer {
	if p := c.pullIn(namespace); p != nil {
		return answer{http.StatusOK, "text/plain", []byte(strings.Join(p.log, "\n") + "\n")}
	}
	container := r.URL.Query().Get("container")
	i := slices.IndexFunc(c.operators, func(o *operator) bool { return o.namespace() == namespace })
	if container == "" || i < 0 {
		return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, "a namespace and a container name must be specified")
	}
	lines := c.log(c.operators[i], container)
	if tail, err := strconv.Atoi(r.URL.Query().Get("tailLines")); err == nil && tail >= 0 && tail < len(lines) {
		lines = lines[len(lines)-tail:]
	}
	return answer{http.StatusOK, "text/plain", []byte(strings.Join(lines, "\n") + "\n")}
}
