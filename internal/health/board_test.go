package health

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
)

func TestWhatTheReportsComeTo(t *testing.T) {
	now := time.Now()
	early, late, gone := now.Add(-time.Hour), now.Add(-time.Minute), now.Add(-Silence-time.Second)
	hub := func(since time.Time) []contract.Outage {
		return []contract.Outage{{Part: contract.PartHub, Since: since}}
	}
	for name, c := range map[string]struct {
		board Board
		start time.Time
		want  []contract.Outage
	}{
		"all is well":               {Board{{At: now}}, early, nil},
		"no worker has started yet": {nil, now, nil},
		"none ever did":             {nil, early, []contract.Outage{{Part: contract.PartWorker, Since: early, Halts: true}}},
		"the last is gone": {
			Board{{At: late}, {At: gone}}, now, []contract.Outage{{Part: contract.PartWorker, Since: gone, Halts: true}},
		},
		"one that is gone":   {Board{{At: gone, Outages: hub(early)}, {At: now}}, early, nil},
		"two see one outage": {Board{{At: now, Outages: hub(late)}, {At: now, Outages: hub(early)}}, early, hub(early)},
		"all refuse the hub": {
			Board{{At: now, Idle: true, Outages: hub(late)}}, early, []contract.Outage{{Part: contract.PartHub, Since: late, Halts: true}},
		},
		"a stray worker": {
			Board{{At: now, Idle: true, Outages: append(hub(late), contract.Outage{Part: contract.PartGit})}, {At: now}}, early,
			[]contract.Outage{{Part: contract.PartWorker, Since: late}},
		},
	} {
		got := c.board.outages(c.start, now)
		for i := range got {
			got[i].Message = ""
		}
		require.Equal(t, c.want, got, name)
	}
}

func TestAFailureIsAnOutageOnceItLastsAndCountsFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures, began := NewFailures(zap.NewNop()), time.Now().UTC()
		fail := func() { failures.Fail("hub", contract.Outage{Part: contract.PartHub, Since: time.Now()}, time.Minute) }
		fail()
		require.Empty(t, failures.Outages())
		time.Sleep(time.Minute)
		fail()
		require.Equal(t, []contract.Outage{{Part: contract.PartHub, Since: began}}, failures.Outages())
		failures.Pass("hub")
		fail()
		require.Empty(t, failures.Outages())
	})
}

func TestATemporalThatHangsIsNamedAndKeepsNoCallerWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := NewReader(nil, nil)
		reader.read = func(context.Context) (Board, error) { return Board{{At: time.Now()}}, nil }
		require.Empty(t, reader.Outages(t.Context()))
		reader.read = func(ctx context.Context) (Board, error) {
			<-ctx.Done()
			return nil, errors.New("no answer")
		}
		time.Sleep(time.Hour)
		asked := time.Now()
		outages := reader.Outages(t.Context())
		require.Equal(t, answerWait, time.Since(asked))
		require.Len(t, outages, 1)
		require.Equal(t, contract.PartTemporal, outages[0].Part, "old reports are no sign that the workers are gone")
		require.Equal(t, asked, outages[0].Since)
		time.Sleep(readTimeout)
	})
}

func TestWorkersHaveTimeToReportOnceTemporalIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, board := NewReader(nil, nil), Board{{At: time.Now()}}
		reader.read = func(context.Context) (Board, error) { return nil, errors.New("no answer") }
		reader.Outages(t.Context())
		time.Sleep(time.Hour)
		reader.read = func(context.Context) (Board, error) { return board, nil }
		require.Empty(t, reader.Outages(t.Context()))
		time.Sleep(Silence + time.Second)
		outages := reader.Outages(t.Context())
		require.Len(t, outages, 1)
		require.Equal(t, contract.PartWorker, outages[0].Part)
	})
}
