package metrics

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	endpoints "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// MeasureHub counts and times the requests of every client that is later made from the config.
func (m *Metrics) MeasureHub(config *rest.Config) {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return hubTransport{m, next} })
}

type hubTransport struct {
	*Metrics
	next http.RoundTripper
}

func (t hubTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := t.next.RoundTrip(request)
	// A caller that left says nothing about the hub.
	if err != nil && errors.Is(request.Context().Err(), context.Canceled) {
		return response, err
	}
	code := "none"
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	verb, resource := classify(request)
	t.hubRequests.WithLabelValues(verb, resource, code).Inc()
	t.hubLatency.WithLabelValues(verb).Observe(time.Since(began).Seconds())
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport beneath, to close its connections.
func (t hubTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

var (
	requestParser = endpoints.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	// A proxy may have put a prefix before the API's own path.
	apiPath = regexp.MustCompile(`/apis?/.*`)
)

// classify names a request as RBAC does, and leaves out the names of namespaces and objects.
func classify(request *http.Request) (verb, resource string) {
	address := &url.URL{Path: apiPath.FindString(request.URL.Path), RawQuery: request.URL.RawQuery}
	// An error is about a path that only a person would write, and leaves the verb set.
	info, _ := requestParser.NewRequestInfo(&http.Request{Method: request.Method, URL: address})
	return info.Verb, cmp.Or(strings.ToValidUTF8(info.Resource, ""), "discovery")
}
