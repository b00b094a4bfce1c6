// Package webhook turns the proven deliveries of a Git host into syncs.
package webhook

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// maxDelivery is the most that GitHub sends.
	maxDelivery = 25 << 20
	// deliveryTimeout is longer than any Git host waits.
	deliveryTimeout = 30 * time.Second
	notifyTimeout   = 10 * time.Second
	// The first delivery of a flood is passed on at once, and the rest as one when there is a
	// pause. A flood with no end is passed on every longestDelay.
	quietPeriod  = 500 * time.Millisecond
	longestDelay = 10 * time.Second
)

// Webhook takes any proven delivery to mean "fetch from Git now". It trusts nothing in the body.
type Webhook struct {
	secret []byte
	log    *zap.Logger
	notify func()

	mu sync.Mutex
	// sending is true while a goroutine notifies, and again if a delivery has come since it began.
	sending, again bool
	// last is when the latest delivery came.
	last time.Time
}

// New returns a webhook that calls notify for each repository.
func New(secret string, repos []string, notify func(ctx context.Context, repo string) error, log *zap.Logger) *Webhook {
	return &Webhook{secret: []byte(secret), log: log, notify: func() {
		ctx, cancel := context.WithTimeout(context.Background(), notifyTimeout)
		defer cancel()
		for _, repo := range repos {
			if err := notify(ctx, repo); err != nil {
				log.Warn("cannot pass on a webhook; the next poll finds the commit", zap.String("repo", repo), zap.Error(err))
			}
		}
	}}
}

// Receive reads a delivery, and returns the HTTP status to answer with. An error is fit to show to the sender.
func (h *Webhook) Receive(w http.ResponseWriter, r *http.Request) (status int, err error) {
	// Only a test's recorder has no deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(deliveryTimeout))
	err = &http.MaxBytesError{Limit: maxDelivery}
	if r.ContentLength <= maxDelivery {
		err = verify(h.secret, r.Header, http.MaxBytesReader(w, r.Body, maxDelivery))
	}
	if err == nil {
		h.trigger()
		return http.StatusAccepted, nil
	}
	h.log.Warn("refused a webhook", zap.String("from", r.RemoteAddr), zap.Error(err))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge, errors.New("the delivery is larger than 25 MiB; the next poll finds the commit")
	case errors.Is(err, errNoProof), errors.Is(err, errWrongProof):
		return http.StatusUnauthorized, err
	default:
		return http.StatusBadRequest, errors.New("cannot read the delivery; send it again")
	}
}

// trigger notifies in the background, since a Git host waits only seconds for its answer.
func (h *Webhook) trigger() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.again, h.last = true, time.Now()
	if h.sending {
		return
	}
	h.sending = true
	go func() {
		for h.next() {
			h.notify()
			h.awaitQuiet()
		}
	}()
}

func (h *Webhook) awaitQuiet() {
	for end := time.Now().Add(longestDelay); ; {
		h.mu.Lock()
		left := min(time.Until(h.last.Add(quietPeriod)), time.Until(end))
		h.mu.Unlock()
		if left <= 0 {
			return
		}
		time.Sleep(left)
	}
}

func (h *Webhook) next() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sending, h.again = h.again, false
	return h.sending
}
