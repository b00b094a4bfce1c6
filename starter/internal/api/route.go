package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter/internal/fleet"
)

const (
	// maxBody bounds a request to the API. What it holds enters a workflow's history.
	maxBody = 64 << 10
	// answerTimeout bounds a request whose work does not grow with the fleet. It ends before a router's 30 seconds do.
	answerTimeout = 28 * time.Second
)

// Route is one route of the API. The mux, the guard and the OpenAPI file all follow from it.
type Route struct {
	// Pattern is for http.ServeMux, such as "GET /api/v1/sites/{name}".
	Pattern, Summary string
	Role             contract.Role
	// Query names the query parameters. Any other is refused: a caller who adds ?dryRun=true must not get the real thing.
	Query []string
	// Body is nil if the route takes none.
	Body, Reply reflect.Type
	// File is nil unless the answer can also be had as one.
	File *File

	// timeout is zero if only the caller bounds the request.
	timeout time.Duration
	maxBody int64
	answer  func(r *http.Request, body []byte) (reply any, err error)
}

// get returns a route below /api/v1 that reads, and so needs only the role view.
func get[Reply any](path, summary string, answer func(*http.Request) (Reply, error), query ...string) Route {
	return Route{
		Pattern: "GET /api/v1" + path, Summary: summary, Role: contract.RoleView, Query: query, Reply: reflect.TypeFor[Reply](),
		timeout: answerTimeout, answer: func(r *http.Request, _ []byte) (any, error) { return answer(r) },
	}
}

// poster answers a POST. It gets the name in the path, if there is one.
type poster[Body, Reply any] func(ctx context.Context, name string, body Body) (Reply, error)

// post returns a route that takes a JSON body.
func post[Body, Reply any](path string, role contract.Role, summary string, answer poster[Body, Reply]) Route {
	return Route{
		Pattern: "POST /api/v1" + path, Summary: summary, Role: role, Body: reflect.TypeFor[Body](), Reply: reflect.TypeFor[Reply](),
		timeout: answerTimeout, maxBody: maxBody,
		answer: func(r *http.Request, data []byte) (any, error) {
			body, err := decodeBody[Body](data)
			if err != nil {
				return nil, err
			}
			return answer(r.Context(), nameIn(r), body)
		},
	}
}

func nameIn(r *http.Request) string { return cmp.Or(r.PathValue("name"), r.PathValue("site")) }

// plain, byName and byBody fit a method of the client to a route.
func plain[Reply any](read func(context.Context) (Reply, error)) func(*http.Request) (Reply, error) {
	return func(r *http.Request) (Reply, error) { return read(r.Context()) }
}

func byName[Reply any](read func(context.Context, string) (Reply, error)) func(*http.Request) (Reply, error) {
	return func(r *http.Request) (Reply, error) { return read(r.Context(), nameIn(r)) }
}

func byBody[Body, Reply any](call func(context.Context, Body) (Reply, error)) poster[Body, Reply] {
	return func(ctx context.Context, _ string, body Body) (Reply, error) { return call(ctx, body) }
}

func (rt Route) withBodyUpTo(size int64) Route { rt.maxBody = size; return rt }
func (rt Route) withoutTimeout() Route         { rt.timeout = 0; return rt }

// onHub lets the query name the hub that a route is about.
func (rt Route) onHub() Route {
	answer := rt.answer
	rt.Query = append(slices.Clip(rt.Query), "hub")
	rt.answer = func(r *http.Request, body []byte) (any, error) {
		return answer(r.WithContext(fleet.OnHub(r.Context(), r.URL.Query().Get("hub"))), body)
	}
	return rt
}

// forUnit is onHub for the route of a set. A site has only one hub.
func (rt Route) forUnit(kind contract.Kind) Route {
	if kind == contract.KindSite {
		return rt
	}
	return rt.onHub()
}

func (rt Route) handler(state State) http.Handler {
	listsUnits := rt.Reply == reflect.TypeFor[[]contract.Summary]() || rt.Reply == reflect.TypeFor[contract.Page]()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reply any
		body, err := rt.readRequest(w, r)
		format := r.URL.Query().Get("format")
		switch {
		case err != nil:
		case format != "" && format != "json":
			if err = rt.serveFile(w, r, state); err == nil {
				return
			}
		case rt.timeout > 0:
			ctx, cancel := context.WithTimeout(r.Context(), rt.timeout)
			defer cancel()
			r = r.WithContext(ctx)
			reply, err = rt.answer(r, body)
		default:
			stop := sync.OnceValue(keepAlive(w))
			defer stop()
			if reply, err = rt.answer(r, body); stop() {
				finishLate(w, reply, err)
				return
			}
		}
		if err != nil {
			status, message := explain(err)
			writeError(w, status, message)
			return
		}
		if listsUnits {
			for _, outage := range state.Outages(r.Context()) {
				w.Header().Add(contract.HeaderOutages, outage.Key())
			}
		}
		writeJSON(w, http.StatusOK, reply)
	})
}

// checkQuery refuses every query parameter but the named ones, and any that is given twice.
func checkQuery(r *http.Request, known ...string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fleet.Errorf(fleet.ErrInvalid, "cannot read the query: %v", err)
	}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, key) {
			return fleet.Errorf(fleet.ErrInvalid, "this route has no query parameter %.60q; leave it out", key)
		}
		if len(query[key]) > 1 {
			return fleet.Errorf(fleet.ErrInvalid, "the query parameter %q is given more than once", key)
		}
	}
	return nil
}

var errTooLarge = errors.New("too large")

// readRequest checks the query, and returns the body if the route takes one.
func (rt Route) readRequest(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if err := checkQuery(r, rt.Query...); err != nil || rt.Body == nil {
		return nil, err
	}
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, rt.maxBody))
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, fleet.Errorf(errTooLarge, "the body is larger than %d KiB", large.Limit>>10)
	} else if err != nil {
		return nil, fleet.Errorf(fleet.ErrInvalid, "cannot read the body: %v", err)
	}
	return data, nil
}

// decodeBody decodes a request's JSON, which is its only input. An empty body is the zero value.
func decodeBody[T any](data []byte) (T, error) {
	var body T
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return body, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var mismatch *json.UnmarshalTypeError
	switch err := decoder.Decode(&body); {
	case data[0] != '{':
		return body, fleet.Errorf(fleet.ErrInvalid, "the body must be a JSON object, in UTF-8")
	case errors.As(err, &mismatch):
		return body, fleet.Errorf(fleet.ErrInvalid, "the field %q cannot be a JSON %s", mismatch.Field, mismatch.Value)
	case err != nil:
		return body, fleet.Errorf(fleet.ErrInvalid, "cannot use the body: %s", strings.TrimPrefix(err.Error(), "json: "))
	case decoder.InputOffset() != int64(len(data)):
		return body, fleet.Errorf(fleet.ErrInvalid, "the body must be one JSON object, with nothing after it")
	}
	return body, nil
}
