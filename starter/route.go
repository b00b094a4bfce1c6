package starter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	// maxBody bounds a request to the API. What it holds enters a workflow's history.
	maxBody = 64 << 10
	// answerTimeout bounds a request whose work does not grow with the fleet.
	answerTimeout = 30 * time.Second
)

// route is one route of the API. The mux, the guard and the OpenAPI file all follow from it.
type route struct {
	// pattern is for http.ServeMux, such as "GET /api/v1/sites/{name}".
	pattern, summary string
	role             contract.Role
	// query names the query parameters. Any other is refused: a caller who adds ?dryRun=true must not get the real thing.
	query []string
	// timeout is zero if only the caller's patience bounds the request.
	timeout time.Duration
	maxBody int64
	// body is nil if the route takes none.
	body, reply reflect.Type
	answer      func(*Client, http.ResponseWriter, *http.Request) error
}

// routes are those that are the same on every server. Each file adds its own, from init.
var routes []route

func add(more ...route) { routes = append(routes, more...) }

func allRoutes(repos repoSet) []route { return slices.Concat(routes, repos.routes()) }

// get returns a route that reads, and so needs only the role view.
func get[Reply any](path, summary string, answer func(*Client, *http.Request) (Reply, error)) route {
	return route{
		pattern: "GET " + path, summary: summary, role: contract.RoleView, timeout: answerTimeout, reply: reflect.TypeFor[Reply](),
		answer: func(c *Client, w http.ResponseWriter, r *http.Request) error {
			reply, err := answer(c, r)
			if err == nil {
				c.noteOutages(w, r, reflect.TypeFor[Reply]())
				writeJSON(w, http.StatusOK, reply)
			}
			return err
		},
	}
}

// post returns a route that takes a JSON body.
func post[Body, Reply any](path string, role contract.Role, summary string, answer func(*Client, *http.Request, Body) (Reply, error)) route {
	route := get(path, summary, func(c *Client, r *http.Request) (Reply, error) {
		body, err := readBody[Body](r)
		if err != nil {
			return *new(Reply), err
		}
		return answer(c, r, body)
	})
	route.pattern, route.role, route.body, route.maxBody = "POST "+path, role, reflect.TypeFor[Body](), maxBody
	return route
}

func (rt route) withQuery(names ...string) route { rt.query = names; return rt }
func (rt route) withBodyUpTo(size int64) route   { rt.maxBody = size; return rt }
func (rt route) unhurried() route                { rt.timeout = 0; return rt }

func (rt route) handler(c *Client) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rt.timeout > 0 {
			ctx, cancel := context.WithTimeout(r.Context(), rt.timeout)
			defer cancel()
			r = r.WithContext(ctx)
		}
		r.Body = http.MaxBytesReader(w, r.Body, rt.maxBody)
		err := checkQuery(r, rt.query...)
		if err == nil {
			err = rt.answer(c, w, r)
		}
		if err != nil {
			status, message := explain(err)
			writeError(w, status, message)
		}
	})
}

// checkQuery refuses every query parameter but the named ones, and any that is given twice.
func checkQuery(r *http.Request, known ...string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return errorf(ErrInvalid, "cannot read the query: %v", err)
	}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, key) {
			return errorf(ErrInvalid, "this route has no query parameter %.60q; leave it out", key)
		}
		if len(query[key]) > 1 {
			return errorf(ErrInvalid, "the query parameter %q is given more than once", key)
		}
	}
	return nil
}

var errTooLarge = errors.New("too large")

// readBody decodes a request's JSON, which is its only input. An empty body is the zero value.
func readBody[T any](r *http.Request) (T, error) {
	var body T
	data, err := io.ReadAll(r.Body)
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return body, errorf(errTooLarge, "the body is larger than %d KiB", large.Limit>>10)
	} else if err != nil {
		return body, errorf(ErrInvalid, "cannot read the body: %v", err)
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return body, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var mismatch *json.UnmarshalTypeError
	switch err := decoder.Decode(&body); {
	case data[0] != '{':
		return body, errorf(ErrInvalid, "the body must be a JSON object, in UTF-8")
	case errors.As(err, &mismatch):
		return body, errorf(ErrInvalid, "the field %q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	case err != nil:
		return body, errorf(ErrInvalid, "cannot use the body: %s", strings.TrimPrefix(err.Error(), "json: "))
	case decoder.InputOffset() != int64(len(data)):
		return body, errorf(ErrInvalid, "the body must be one JSON object, with nothing after it")
	}
	return body, nil
}

// explain returns the HTTP status and the message for an error.
func explain(err error) (status int, message string) {
	switch {
	case errors.Is(err, ErrInvalid):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, ErrNotFound):
		return http.StatusNotFound, err.Error()
	case errors.Is(err, ErrRefused):
		return http.StatusConflict, err.Error()
	case errors.Is(err, ErrOutage):
		return http.StatusServiceUnavailable, err.Error()
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge, err.Error()
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, new(*serviceerror.DeadlineExceeded)),
		errors.As(err, new(*client.WorkflowUpdateServiceTimeoutOrCanceledError)):
		return http.StatusGatewayTimeout, "the workflow did not answer in time, and may still act; check that a worker is running, and read the status before you try again"
	case errors.Is(err, context.Canceled), errors.As(err, new(*serviceerror.Canceled)):
		return http.StatusServiceUnavailable, "the server is stopping; try again when it is back"
	case errors.As(err, new(*serviceerror.Unavailable)), errors.As(err, new(*serviceerror.ResourceExhausted)),
		errors.As(err, new(*serviceerror.WorkflowNotReady)), errors.As(err, new(*serviceerror.FailedPrecondition)):
		return http.StatusServiceUnavailable, fmt.Sprintf("Temporal cannot answer now: %v; try again", err)
	default:
		return http.StatusInternalServerError, fmt.Sprintf("%v; see the server's log and the Temporal UI", err)
	}
}

type errorBody struct {
	Error string `json:"error"`
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, errorBody{message})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// A failed write means that the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}
