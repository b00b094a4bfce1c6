package site

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// soakRetry separates the attempts to finalize a cluster that is not healthy.
const soakRetry = time.Hour

// soakEnd is zero if there is no soak. A soak leaves the slot free, so that rollouts can give the site its policies meanwhile.
func soakEnd(s *wire.Site) time.Time {
	if s.Soak == nil {
		return time.Time{}
	}
	return s.Soak.Until
}

func soakIsOver(s *wire.SiteState, now time.Time) bool {
	return s.Site.Soak != nil && !now.Before(s.Site.Soak.Until) && !s.Desired.Paused
}

// finalizeAfterSoak starts a finalize, whose preflight refuses a cluster that is not healthy.
func (s *site) finalizeAfterSoak(workflow.Context) error {
	request := contract.UpgradeRequest{Action: contract.UpgradeActionFinalize, To: s.Soak.Version, Reason: "the soak is over"}
	s.takeUpgrade(request, flow.Sender{Name: "ztpflow"})
	s.Soak.Until = s.Now().Add(soakRetry)
	return nil
}

// followSoak begins a soak or ends one. After any upgrade that may have changed the cluster, only that one's request counts.
func (s *site) followSoak(ended contract.UpgradeEnded) {
	switch outcome := contract.UpgradePhase(ended.Outcome); {
	case !ended.FinalizeAt.IsZero():
		s.Soak = &wire.Soak{Version: ended.Version, Until: ended.FinalizeAt}
	case outcome != contract.UpgradeRefused && outcome != contract.UpgradePrepared:
		s.Soak = nil
	}
}
