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

	"github.com/prometheus/client_golang/prometheus"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"
	"k8s.io/apimachinery/pkg/util/sets"
	endpoints "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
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

// applyTimer times each revision until its unit first shows it as applied. It only observes, and
// issues no command, so a history replays the same with it and without it.
type applyTimer struct {
	interceptor.InterceptorBase
	histogram *prometheus.HistogramVec
}

func (t *applyTimer) InterceptWorkflow(
	_ workflow.Context, next interceptor.WorkflowInboundInterceptor,
) interceptor.WorkflowInboundInterceptor {
	return &timedWorkflow{interceptor.WorkflowInboundInterceptorBase{Next: next}, t.histogram}
}

type timedWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase
	histogram *prometheus.HistogramVec
}

func (w *timedWorkflow) Init(next interceptor.WorkflowOutboundInterceptor) error {
	base := interceptor.WorkflowOutboundInterceptorBase{Next: next}
	return w.Next.Init(&timedUnit{WorkflowOutboundInterceptorBase: base, histogram: w.histogram})
}

type timedUnit struct {
	interceptor.WorkflowOutboundInterceptorBase
	histogram *prometheus.HistogramVec
	// applying holds the revisions in flight. A unit can begin the next before it shows the last.
	applying [2]contract.Revision
}

func (u *timedUnit) ExecuteActivity(ctx workflow.Context, activityType string, args ...any) workflow.Future {
	for _, arg := range args {
		if request, ok := arg.(wire.ApplyRequest); ok {
			u.applying = [2]contract.Revision{request.Revision, u.applying[0]}
		}
	}
	return u.Next.ExecuteActivity(ctx, activityType, args...)
}

func (u *timedUnit) UpsertMemo(ctx workflow.Context, memo map[string]any) error {
	if unit, ok := memo[contract.MemoStatus].(contract.Summary); ok && !workflow.IsReplaying(ctx) {
		u.observe(ctx, unit)
	}
	return u.Next.UpsertMemo(ctx, memo)
}

func (u *timedUnit) observe(ctx workflow.Context, unit contract.Summary) {
	for _, revision := range u.applying {
		// A retry, or the reverting of drift, applies a revision that the memo already shows.
		if unit.Digest != "" && revision.Digest == unit.Digest && shownDigest(ctx) != unit.Digest {
			u.histogram.WithLabelValues(unit.Repo, string(unit.Kind)).Observe(max(workflow.Now(ctx).Sub(revision.At), 0).Seconds())
			return
		}
	}
}

func shownDigest(ctx workflow.Context) string {
	var shown contract.Summary
	visibility.Memo(workflow.GetInfo(ctx).Memo, contract.MemoStatus, &shown)
	return shown.Digest
}
