package announce

import (
	"bytes"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// refusing makes the receiver answer with a status to each body that holds a text.
func (r *receiver) refusing(status int, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.judge = func(body []byte) int {
		if bytes.Contains(body, []byte(text)) {
			return status
		}
		return http.StatusOK
	}
}

func TestARefusedNotificationGoesOutAsItsCountsAndBlocksNoLaterOne(t *testing.T) {
	// A firewall refuses a text with 403, and a receiver may crash on one.
	for _, status := range []int{400, 403, 413, 422, 500} {
		s := newScene(t)
		s.refusing(status, "because of oslo")
		s.notify(time.Hour, s.shows(site("oslo", contract.Failed)), s.shows(site("bergen", contract.Failed)))
		lines, totals := s.told()
		require.Equal(t, []string{"Failed bergen"}, lines, status)
		require.Equal(t, 2, totals[wire.EventFailed], status)
		require.Contains(t, bodyOf[wire.Notification](t, s.taken()[0]).Text, "north: 1 failed")
	}
}

func TestANotificationThatIsRefusedInEveryFormIsDropped(t *testing.T) {
	s := newScene(t)
	var failures int
	s.announcer.notified = func(err error) {
		if err != nil {
			failures++
		}
	}
	s.refusing(http.StatusBadRequest, string(wire.EventPendingDeprovision))
	s.notify(time.Hour, s.shows(site("oslo", contract.PendingDeprovision)), s.shows(site("bergen", contract.Failed)))
	lines, _ := s.told()
	require.Equal(t, []string{"Failed bergen"}, lines)
	require.Equal(t, 1, failures)
}

func TestNothingIsLostWhileTheWebhookRefusesEverybody(t *testing.T) {
	for _, status := range []int{401, 404, 429, 500} {
		s := newScene(t)
		s.answers(status, "")
		s.notify(time.Hour, s.shows(site("oslo", contract.Failed)))
		s.answers(http.StatusOK, "")
		s.notify(time.Hour, s.look)
		lines, _ := s.told()
		require.Equal(t, []string{"Failed oslo"}, lines, status)
	}
}
