package activities

import (
	"cmp"
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// These keep a question, and an answer with a cause for each site, within the bound on a payload.
const (
	judgedAtOnce = 200
	skipsAtOnce  = 250
)

var askSkips = newQuestion("skips", answerTime, (*Environment).findSkips)

// skipsQuery asks a hub about its sites that are about to start.
type skipsQuery struct {
	Steps contract.OperationSteps `json:"steps,omitzero"`
	Sites []rollout.Site          `json:"sites"`
}

type skips struct {
	// Pin is the digest of the policies on the hub.
	Pin string `json:"pin"`
	// Causes has the Start.Skip of each site.
	Causes []string `json:"causes"`
}

func (e *Environment) findSkips(ctx context.Context, q skipsQuery) (found skips, _ error) {
	now, err := e.readPolicies(ctx, q.Steps.Policies)
	if err == nil {
		err = e.skipOutdated(ctx, q.Sites)
	}
	found.Pin = now.pin.Digest()
	for i := 0; i < len(q.Sites) && err == nil; i++ {
		var shortfall rollout.Shortfall
		shortfall, err = e.shortfall(ctx, q.Sites[i], q.Steps, now)
		found.Causes = append(found.Causes, contract.ClipTo(shortfall.Skip, 300))
	}
	return found, err
}

// judgeStarts has each site's hub say whether it is to be left alone, and whether the policies are as they were pinned.
func (r *Rollouts) judgeStarts(ctx context.Context, s *standing, picking wire.Picking, answer wire.Answer) (wire.Answer, error) {
	byHub := map[string][]*wire.Start{}
	for i, start := range answer.Starts {
		if site := s.Sites[start.Site]; picking.Pin != "" || site.Version != "" {
			byHub[site.Now] = append(byHub[site.Now], &answer.Starts[i])
		}
	}
	for _, hub := range r.Hubs.each() {
		for starts := range slices.Chunk(byHub[hub.Name], judgedAtOnce) {
			q := skipsQuery{Steps: picking.Steps}
			for _, start := range starts {
				q.Sites = append(q.Sites, s.Sites[start.Site])
			}
			found, err := askSkips.Ask(ctx, r.Hubs, hub, q)
			if err != nil {
				return wire.Answer{}, err
			}
			for i, start := range starts {
				home := q.Sites[i].Hub
				switch pin := cmp.Or(picking.Pins[home], picking.Pin); {
				case pin == "" || pin == found.Pin:
					start.Skip = found.Causes[i]
				case home == hub.Name || home == "" && picking.Pins == nil && !hub.Added:
					return wire.Answer{Changed: true}, nil
				default:
					start.Skip = "are now on hub " + hub.Name + ", whose policies differ from those that were pinned for them"
				}
			}
		}
	}
	for i := skipsAtOnce; i < len(answer.Starts); i++ {
		if answer.Starts[i].Skip != "" {
			answer.Starts = answer.Starts[:i+1]
		}
	}
	return answer, nil
}
