package rollout

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Turn is when a site may next start. From is zero if a freeze with no end holds it.
type Turn struct {
	Opening
	// Freeze is the first that puts the turn off, if any does.
	Freeze *freeze.Span
}

// NextTurn returns the first time from now at which the site's window has room, and it would be done before any freeze.
func (s Site) NextTurn(q wire.Question, now time.Time) (turn Turn, err error) {
	for {
		if turn.Opening = (Opening{From: now}); q.Window != nil {
			if turn.Opening, err = NextOpening(*q.Window, s.Zone, now, q.Expected); err != nil {
				return turn, err
			}
		}
		span := s.Frozen.During(turn.From, cmp.Or(q.Expected, q.Typical))
		if span == nil {
			return turn, nil
		}
		if turn.Freeze, now = cmp.Or(turn.Freeze, span), span.To; now.IsZero() {
			return Turn{Freeze: turn.Freeze}, nil
		}
	}
}

// cohort is the pending sites that share their windows and freezes, and so their turns.
type cohort struct {
	site    Site
	turn    Turn
	pending int
}

func (s Site) cohortKey() string {
	key := s.Zone
	for _, span := range s.Frozen {
		key += fmt.Sprintf(" %s %d %d", span.Name, span.From.Unix(), span.To.Unix())
	}
	return key
}

// earlier passes over a zero time.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
