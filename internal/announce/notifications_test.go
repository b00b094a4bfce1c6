package announce

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func site(name string, phase contract.Phase) contract.Summary {
	return contract.Summary{UnitID: contract.Site(name), Repo: "fleet", Phase: phase, Message: "because of " + name, Since: time.Unix(1, 0).UTC()}
}

func removed(count int) (units []contract.Summary) {
	for i := range count {
		unit := site(fmt.Sprintf("site-%05d", i), contract.PendingDeprovision)
		unit.Message = strings.Repeat("x", 1000)
		units = append(units, unit)
	}
	return units
}

func (s *scene) notify(gap time.Duration, steps ...func()) {
	s.run(notificationsID, workflowNotifications, gap, steps...)
}

// shows is a step in which the fleet comes to have these units.
func (s *scene) shows(units ...contract.Summary) func() {
	return func() {
		s.change(func() { s.units = units })
		s.look()
	}
}

// told returns a line for each item that the webhook took, and each event's total.
func (s *scene) told() (lines []string, totals map[wire.NewsEvent]int) {
	totals = map[wire.NewsEvent]int{}
	for _, request := range s.taken() {
		for _, g := range bodyOf[wire.Notification](s.t, request).Events {
			totals[g.Event] += g.Count
			for _, item := range g.Items {
				lines = append(lines, fmt.Sprint(g.Event, " ", item.Name))
			}
		}
	}
	return lines, totals
}

func TestEachTroubleIsToldOnceEvenAcrossRuns(t *testing.T) {
	s := newScene(t)
	failed, gone, stalled := site("oslo", contract.Failed), site("bergen", contract.PendingDeprovision), site("alta", contract.Installing)
	stalled.Stalled = true
	reworded := failed
	reworded.Message = "the same failure in other words"
	s.notify(time.Hour, s.shows(failed), s.shows(failed), s.shows(reworded, stalled))
	s.notify(time.Hour, s.shows(failed, stalled), s.shows(failed, stalled, gone), s.shows())

	lines, _ := s.told()
	require.Equal(t, []string{"Failed oslo", "Stalled alta", "PendingDeprovision bergen"}, lines)
	first := bodyOf[wire.Notification](t, s.all()[0])
	require.Equal(t, "north", first.Source)
	require.Equal(t, "north: 1 failed\n• site/oslo: because of oslo", first.Text)
	require.Equal(t, wire.NewsItem{UnitID: failed.UnitID, Repo: "fleet", Phase: "Failed", Message: failed.Message, Since: failed.Since}, first.Events[0].Items[0])
}

func TestATroubleThatComesBackIsToldAgain(t *testing.T) {
	s := newScene(t)
	failed, stalled := site("oslo", contract.Failed), site("alta", contract.Installing)
	stalled.Stalled = true
	again := failed
	again.Since = failed.Since.Add(time.Hour)
	s.notify(time.Hour, s.shows(failed, stalled), s.shows(again), s.shows(again, stalled))

	lines, _ := s.told()
	require.Equal(t, []string{"Failed oslo", "Stalled alta", "Failed oslo", "Stalled alta"}, lines)
}

func TestAUnitThatOneListMissesIsNotToldAgain(t *testing.T) {
	s := newScene(t)
	failed := site("oslo", contract.Failed)
	s.notify(time.Hour, s.shows(failed))
	s.notify(testInterval/4, s.shows(), s.look, s.shows(failed))
	s.notify(time.Hour, s.look)
	require.Len(t, s.all(), 1)
}

func TestNothingRunsWhileNothingChanges(t *testing.T) {
	s := newScene(t)
	var settled int
	s.notify(24*time.Hour, s.shows(site("oslo", contract.Failed)), func() { settled = s.started }, func() {})
	require.NotZero(t, settled)
	require.Equal(t, settled, s.started)
}

func TestAnEmptiedRepositoryOfTenThousandSitesIsAFewRequests(t *testing.T) {
	s := newScene(t)
	all := removed(10000)
	var steps []func()
	for gone := 1000; gone <= len(all); gone += 1000 {
		steps = append(steps, s.shows(all[:gone]...))
	}
	s.notify(testInterval/5, steps...)
	s.notify(time.Hour, s.look)

	_, totals := s.told()
	require.Equal(t, map[wire.NewsEvent]int{wire.EventPendingDeprovision: 10000}, totals)
	require.LessOrEqual(t, len(s.all()), 4)
	require.Contains(t, bodyOf[wire.Notification](t, s.all()[0]).Text, "and 995 more")
}

func TestWhatHappensWhileTheWebhookIsDownIsToldAfterwards(t *testing.T) {
	s := newScene(t)
	s.answers(http.StatusBadGateway, "")
	s.notify(time.Hour, s.shows(site("oslo", contract.Failed)), s.shows(site("brief", contract.Failed)), s.shows(site("bergen", contract.Failed)))
	require.Less(t, len(s.all()), 3*int(time.Hour/lastRetry)+10)
	s.answers(http.StatusOK, "")
	s.notify(time.Hour, s.look)

	lines, _ := s.told()
	require.Equal(t, []string{"Failed oslo", "Failed brief", "Failed bergen"}, lines)
	taken := s.taken()
	require.Len(t, taken, 2)
	require.Equal(t, string(s.all()[0].body), string(taken[0].body), "a repeated request must be the same")
	require.NotEqual(t, bodyOf[wire.Notification](t, taken[0]).ID, bodyOf[wire.Notification](t, taken[1]).ID)
}

func TestTroublesBeyondTheMemoryWaitTheirTurnAndPayloadsStaySmall(t *testing.T) {
	s := newScene(t)
	all := removed(maxMarks + 500)
	for i := range 100 {
		all[i].Phase, all[i].Stalled = contract.Failed, true
	}
	s.answers(http.StatusBadGateway, "")
	s.notify(time.Minute, s.shows(all[1000:]...), s.shows(all...))
	require.Less(t, len(s.carried), 256<<10)
	s.answers(http.StatusOK, "")
	s.notify(time.Hour, s.shows(all[:2000]...))

	_, totals := s.told()
	require.Equal(t, map[wire.NewsEvent]int{wire.EventFailed: 100, wire.EventStalled: 100, wire.EventPendingDeprovision: len(all) - 100}, totals)
}

func TestAMessageCannotMentionOrLinkInAChat(t *testing.T) {
	news := wire.News{{Event: wire.EventFailed, Count: 1, Items: []wire.NewsItem{{UnitID: contract.Site("oslo"), Message: "<!channel> @all\n[here](http://example.com)"}}}}
	body, err := encode(FormatJSON, wire.Notification{Source: "north", Events: news})
	require.NoError(t, err)
	text := bodyOf[wire.Notification](t, received{body: body}).Text
	for _, markup := range []string{"<!", "@all", "](", "\n["} {
		require.NotContains(t, text, markup)
	}
	require.Contains(t, text, "&lt;!channel&gt;")
}
