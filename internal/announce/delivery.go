package announce

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// crashesToRefuse is how many answers of 500 to one notification show that its body may be their cause.
const crashesToRefuse = 5

// attempts counts the failures of the latest notification.
type attempts struct {
	mu     sync.Mutex
	id     string
	failed int
}

func (a *attempts) count(id string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.id != id {
		a.id, a.failed = id, 0
	}
	a.failed++
	return a.failed
}

// notify returns an error only if the notification should be sent again, which holds back all later ones.
func (a *announcer) notify(ctx context.Context, n wire.Notification) error {
	if a.URL == "" {
		return errors.New("this worker has no ZTPFLOW_NOTIFY_URL; give every worker the same settings")
	}
	n.Source = a.Source
	log := a.Log.With(zap.String("id", n.ID))
	err := a.send(ctx, n)
	if err != nil && mayBeTheBody(statusIn(err), a.attempts.count(n.ID)) {
		log = log.With(zap.NamedError("details_left_out", err))
		err = a.send(ctx, countsOf(n))
	}
	switch a.notified(err); {
	case err == nil:
		log.Info("notified the webhook")
	case isTheBody(statusIn(err)):
		log.Error("dropped a notification that the webhook refuses; check its address and --notify-format", zap.Error(err))
		return nil
	}
	return err
}

// countsOf returns a notification with no text of a hub or a user.
func countsOf(n wire.Notification) wire.Notification {
	// A receiver may refuse another body under the same Idempotency-Key.
	short := wire.Notification{ID: n.ID + "-counts", Source: n.Source}
	for _, g := range n.Events {
		short.Events = append(short.Events, wire.NewsGroup{Event: g.Event, Count: g.Count, Items: []wire.NewsItem{}})
	}
	return short
}

// mayBeTheBody reports whether a shorter body is worth a try. A firewall refuses a text with 403.
func mayBeTheBody(status, failures int) bool {
	return isTheBody(status) || status == http.StatusForbidden || status == http.StatusInternalServerError && failures >= crashesToRefuse
}

// isTheBody reports whether a status refuses one request. The others of 4xx would meet every later one too.
func isTheBody(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusConflict, http.StatusRequestEntityTooLarge,
		http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return true
	default:
		return false
	}
}

// statusIn returns 0 unless the error is an answer.
func statusIn(err error) int {
	if answer, ok := errors.AsType[*statusError](err); ok {
		return answer.status
	}
	return 0
}
