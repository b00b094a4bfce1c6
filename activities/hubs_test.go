package activities

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestASilentHubDelaysAQuestionOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all []contract.FleetHub
		for _, name := range []string{"fine", "slow", "out", "broken", "refusing"} {
			all = append(all, contract.FleetHub{Hub: contract.Hub{Name: name, Added: true}})
		}
		hubs := &Hubs{
			All:   func() []contract.FleetHub { return all },
			Local: func(hub contract.Hub) *Environment { return &Environment{Self: hub} },
			Outages: func(context.Context) []contract.Outage {
				return []contract.Outage{{Part: contract.PartHub, Hub: "out"}}
			},
		}
		question := Question[string, string]{timeout: time.Minute, answer: func(e *Environment, ctx context.Context, in string) (string, error) {
			switch e.Self.Name {
			case "slow":
				<-ctx.Done()
				return "", ctx.Err()
			case "broken":
				return "", errors.New("connection refused")
			case "refusing":
				return "", refusal("no")
			}
			return in, nil
		}}
		for _, takes := range []time.Duration{time.Minute, 0} {
			began := time.Now()
			var silent []string
			replies := question.AskEach(t.Context(), hubs, hubs.Where(func(contract.FleetHub) bool { return true }), "echo")
			for _, reply := range replies {
				if hub, is := errors.AsType[*SilentHubError](reply.Err); is {
					silent = append(silent, hub.Hub)
				}
			}
			require.Equal(t, takes, time.Since(began))
			require.Equal(t, []string{"slow", "out", "broken"}, silent)
			require.Equal(t, "echo", replies[0].Answer)
			require.Error(t, replies[4].Err)
		}
	})
}
