package announce

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	outageInterval = 2 * time.Second
	// claimTimeout is how long an outage's notification waits for Temporal, which may be what is out.
	claimTimeout = 3 * time.Second
	// lastOutageRetry is the longest pause before a webhook that is down is tried again.
	lastOutageRetry = 30 * time.Second
	// maxUnsent bounds what waits for such a webhook. The oldest go first.
	maxUnsent = 100
	// maxOutageLine has room for two hubs' addresses and UIDs.
	maxOutageLine = 1100
)

// Announced is how processes agree which of them tells of an outage. Add and Remove report whether the caller was first.
type Announced interface {
	List(context.Context) ([]contract.Outage, error)
	Add(context.Context, contract.Outage) (first bool, err error)
	Remove(context.Context, contract.Outage) (first bool, err error)
}

// outageAnnouncer runs in every process and sends by itself, since an outage may be that no workflow can run.
type outageAnnouncer struct {
	outages   func(context.Context) []contract.Outage
	announced Announced
	send      func(context.Context, wire.Notification) error
	log       *zap.Logger

	known map[string]knownOutage
	// loaded is true once known has what was announced before this process began.
	loaded bool
	unsent []wire.Notification
	retry  time.Duration
	sendAt time.Time
}

type knownOutage struct {
	contract.Outage
	// shared is false if Temporal could not record it, so that this process alone knows that it was told.
	shared bool
}

// Outages tells the webhook when an outage begins and when it ends, until the context does.
func Outages(ctx context.Context, config Config, outages func(context.Context) []contract.Outage) {
	if config.URL == "" {
		return
	}
	t := &outageAnnouncer{
		outages: outages, announced: health.Announced{Temporal: config.Temporal}, send: newAnnouncer(config).notify,
		log: config.Log, known: map[string]knownOutage{},
	}
	wait.UntilWithContext(ctx, t.look, outageInterval)
}

func (t *outageAnnouncer) look(ctx context.Context) {
	t.load(ctx)
	present := t.outages(ctx)
	if ctx.Err() != nil {
		return
	}
	for _, outage := range present {
		if _, known := t.known[outage.Key()]; !known {
			t.begin(ctx, outage)
		}
	}
	// While the workers are not heard from, nobody knows whether what they had reported is over.
	for _, key := range slices.Sorted(maps.Keys(t.known)) {
		blind := slices.ContainsFunc(present, func(o contract.Outage) bool {
			return o.Part == contract.PartTemporal || o.Halts && o.Part != contract.PartHub && (o.Hub == "" || o.Hub == t.known[key].Hub)
		})
		if !blind && !slices.ContainsFunc(present, func(o contract.Outage) bool { return o.Key() == key }) {
			t.end(ctx, t.known[key])
		}
	}
	t.deliver(ctx)
}

func (t *outageAnnouncer) load(ctx context.Context) {
	if t.loaded {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	earlier, err := t.announced.List(ctx)
	t.loaded = err == nil
	for _, outage := range earlier {
		t.known[outage.Key()] = knownOutage{outage, true}
	}
}

func (t *outageAnnouncer) begin(ctx context.Context, outage contract.Outage) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	first, err := t.announced.Add(ctx, outage)
	t.known[outage.Key()] = knownOutage{outage, err == nil}
	if first || err != nil {
		t.queue(wire.EventOutage, outage, outage.String())
	}
}

func (t *outageAnnouncer) end(ctx context.Context, outage knownOutage) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	first, err := t.announced.Remove(ctx, outage.Outage)
	if err != nil {
		return // A record that stayed would keep the next outage of this part from being told.
	}
	delete(t.known, outage.Key())
	if first || !outage.shared {
		t.queue(wire.EventOutageEnded, outage.Outage, "over at "+time.Now().UTC().Format(time.RFC3339)+"; it was: "+outage.String())
	}
}

func (t *outageAnnouncer) queue(what wire.NewsEvent, outage contract.Outage, message string) {
	it := wire.NewsItem{
		UnitID: contract.UnitID{Kind: "outage", Name: outage.Key()}, Repo: outage.Repo, Hub: outage.Hub, Phase: string(what),
		Message: oneLine(message, maxOutageLine), Since: outage.Since,
	}
	id := fmt.Sprintf("%s-%s-%d", strings.ToLower(string(what)), outage.Key(), outage.Since.UnixMilli())
	told := wire.Notification{ID: id, Events: wire.News{{Event: what, Count: 1, Items: []wire.NewsItem{it}}}}
	t.unsent = append(t.unsent[max(0, len(t.unsent)+1-maxUnsent):], told)
}

func (t *outageAnnouncer) deliver(ctx context.Context) {
	for len(t.unsent) > 0 && !time.Now().Before(t.sendAt) {
		if err := t.send(ctx, t.unsent[0]); err != nil {
			t.retry = min(nextRetry(t.retry), lastOutageRetry)
			t.sendAt = time.Now().Add(t.retry)
			t.log.Warn("cannot tell the webhook of an outage, and will try again", zap.Error(err))
			return
		}
		t.unsent, t.retry = t.unsent[1:], 0
	}
}
