package announce

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// A trouble is remembered by a few bytes of a hash, so that a whole fleet's fit in one payload.
	markSize   = 5
	maxMarks   = 25000
	maxMessage = 300
	// askTimeout bounds the queries for upgrades' messages, which a notification can do without.
	askTimeout = 5 * time.Second
)

// An upgrade's workflow closes when it fails.
var troubleQuery = fmt.Sprintf("(ExecutionStatus = 'Running' AND (%[1]s IN ('%[2]s', '%[3]s', '%[8]s') OR %[4]s = true)) OR "+
	"(WorkflowType = '%[5]s' AND %[1]s IN ('%[6]s', '%[7]s'))",
	contract.AttrPhase, contract.Failed, contract.PendingDeprovision, contract.AttrStalled,
	contract.WorkflowUpgrade, contract.UpgradeFailed, contract.UpgradeRolledBack, contract.PendingMove)

type trouble struct {
	event wire.NewsEvent
	item  wire.NewsItem
}

// mark is new each time that the item enters its phase.
func (t trouble) mark() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %d", t.event, t.item.UnitID, t.item.Since.UnixMilli()))
	return string(sum[:markSize])
}

// troubles asks the visibility store for only what needs a person, in a stable order.
func (a *announcer) troubles(ctx context.Context) (found []trouble, err error) {
	err = visibility.List(ctx, a.Temporal, troubleQuery, func(run visibility.Run) error {
		found = append(found, troublesOf(run)...)
		return nil
	})
	slices.SortFunc(found, func(a, b trouble) int {
		return cmp.Or(cmp.Compare(a.item.Name, b.item.Name), cmp.Compare(a.item.Kind, b.item.Kind), cmp.Compare(a.event, b.event))
	})
	return found, err
}

func troublesOf(run visibility.Run) (found []trouble) {
	// A unit's memo and a rollout's both have an item's fields. An upgrade has a memo only once it has failed.
	var it wire.NewsItem
	visibility.Memo(run.GetMemo(), contract.MemoStatus, &it)
	kind, name, _ := strings.Cut(contract.WithoutHub(run.GetExecution().GetWorkflowId()), "/")
	it.Kind, it.Name = contract.Kind(kind), name
	it.Phase, it.Message = visibility.Attribute[string](run, contract.AttrPhase), oneLine(it.Message, maxMessage)
	if it.Kind == contract.KindUpgrade && !it.Since.IsZero() {
		return []trouble{{wire.EventFailed, it}}
	}
	switch phase := wire.NewsEvent(it.Phase); phase {
	case wire.EventFailed, wire.EventPendingDeprovision, wire.EventPendingMove:
		found = append(found, trouble{phase, it})
	}
	if visibility.Attribute[bool](run, contract.AttrStalled) {
		found = append(found, trouble{wire.EventStalled, it})
	}
	return found
}

func (a *announcer) troubleDigest(ctx context.Context) (string, error) {
	found, err := a.troubles(ctx)
	digest := sha256.New()
	for _, t := range found {
		digest.Write([]byte(t.mark()))
	}
	return string(digest.Sum(nil)), err
}

func (a *announcer) compare(ctx context.Context, before wire.TroubleMarks) (wire.TroubleComparison, error) {
	found, err := a.troubles(ctx)
	if err != nil {
		return wire.TroubleComparison{}, err
	}
	result := compareMarks(before, found)
	if result.Interval = a.Interval; result.Deferred > 0 {
		a.Log.Warn("too many troubles to remember; the rest are announced as these end", zap.Int("deferred", result.Deferred))
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for _, g := range result.News {
		for i := range g.Items {
			a.askMessage(ctx, &g.Items[i])
		}
	}
	return result, nil
}

func (a *announcer) askMessage(ctx context.Context, it *wire.NewsItem) {
	if it.Message != "" {
		return
	}
	if status, err := visibility.Query[wire.NewsItem](ctx, a.Temporal, it.String(), contract.QueryStatus); err == nil {
		it.Message = oneLine(status.Message, maxMessage)
	}
}

func compareMarks(m wire.TroubleMarks, found []trouble) (result wire.TroubleComparison) {
	was, known, present := marksOf(m.Present), marksOf(slices.Concat(m.Present, m.Fading)), map[string]bool{}
	for _, t := range found {
		if mark := t.mark(); known[mark] {
			present[mark] = true
			delete(was, mark)
		}
	}
	for _, t := range found {
		switch mark := t.mark(); {
		case present[mark]:
		case len(present)+len(was) >= maxMarks:
			result.Deferred++
		default:
			present[mark] = true
			result.News = sumOf(result.News, wire.News{{Event: t.event, Count: 1, Items: []wire.NewsItem{t.item}}})
		}
	}
	result.Memory = wire.TroubleMarks{Present: packed(present), Fading: packed(was)}
	return result
}

func marksOf(packed []byte) map[string]bool {
	marks := map[string]bool{}
	for mark := range slices.Chunk(packed, markSize) {
		marks[string(mark)] = true
	}
	return marks
}

func packed(marks map[string]bool) []byte {
	return []byte(strings.Join(slices.Sorted(maps.Keys(marks)), ""))
}
