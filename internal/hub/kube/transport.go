package kube

import (
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"k8s.io/client-go/transport"
)

const (
	maxInFlight     = 32
	attemptsPerCall = 5
	firstBackoff    = 50 * time.Millisecond
)

// retryingTransport bounds the requests in flight, in place of a rate limit, and repeats those
// that the server could not take. Every request of ours is safe to repeat.
func retryingTransport() transport.WrapperFunc {
	slots := make(chan struct{}, maxInFlight)
	return func(next http.RoundTripper) http.RoundTripper { return &retrying{next, slots} }
}

type retrying struct {
	next  http.RoundTripper
	slots chan struct{}
}

func (p *retrying) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, backoff*2 {
		response, err := p.next.RoundTrip(request)
		if err != nil || attempt == attemptsPerCall || !worthRepeating(request, response) {
			return response, err
		}
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
		select {
		case <-time.After(backoff + rand.N(backoff)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		request = request.Clone(ctx)
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// worthRepeating leaves an answer with Retry-After to client-go, which waits as it is told.
func worthRepeating(request *http.Request, response *http.Response) bool {
	busy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
	rewindable := request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
	return busy && rewindable && response.Header.Get("Retry-After") == ""
}
