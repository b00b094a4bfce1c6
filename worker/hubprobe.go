package worker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const (
	hubInterval = 5 * time.Second
	// hubRetry is shorter, since every request fails until a check has passed.
	hubRetry = time.Second
)

// hubProbe finds the outages of one hub. It writes nothing there.
type hubProbe struct {
	*health.Failures
	name string
	link *kube.Link
	// access goes through the link.
	access *rest.Config
	// hasAnswered is false until the first check passes.
	hasAnswered atomic.Bool
}

func newHubProbe(hub Hub, admit kube.Admit, log *zap.Logger) (*hubProbe, error) {
	link, err := hub.link(admit)
	if err != nil {
		return nil, err
	}
	return &hubProbe{Failures: health.NewFailures(hub.log(log)), name: hub.Name, link: link, access: link.Config()}, nil
}

// resume takes up the outage that was last reported, so that a restart neither ends it nor resets its time.
func (p *hubProbe) resume(board health.Board) {
	for _, outage := range board.LastOutages() {
		if outage.Part == contract.PartHub && outage.Hub == p.name {
			p.Fail(probeHub, outage, 0)
		}
	}
}

// keepChecking calls then after each check, until the context ends.
func (p *hubProbe) keepChecking(ctx context.Context, then func(context.Context)) {
	for {
		pause := hubInterval
		if p.Check(ctx) != nil {
			pause = hubRetry
		}
		if ctx.Err() != nil {
			return
		}
		then(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// Check asks the hub now. It returns a failure at once, even one that does not count as an outage yet.
func (p *hubProbe) Check(ctx context.Context) *contract.Outage {
	began := time.Now()
	err := p.link.Check(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err == nil {
		p.hasAnswered.Store(true)
		p.Pass(probeHub)
		return nil
	}
	allowance := grace
	if !p.hasAnswered.Load() || errors.As(err, new(*health.WrongHubError)) {
		allowance = 0
	}
	outage := contract.Outage{Part: contract.PartHub, Hub: p.name, Since: began, Message: err.Error()}
	if p.name != "" {
		outage.Message = "hub " + p.name + ": " + outage.Message
	}
	return new(p.Fail(probeHub, outage, allowance))
}
