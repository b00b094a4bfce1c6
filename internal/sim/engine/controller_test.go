package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
)

func TestWakesDuringARestAreServedByOneLaterPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, passes := &Engine{Log: zap.NewNop()}, make(chan time.Time, 10)
		c := e.NewController("test", func(_ context.Context, p *Pass) error {
			p.RestAfterListing(1000)
			passes <- time.Now()
			return nil
		})
		ctx, stop := context.WithCancel(t.Context())
		require.NoError(t, Start(ctx, e))
		defer e.Wait()
		defer stop()

		for range 5 {
			c.Wake(Key{Name: "everywhere"})
			synctest.Wait()
		}
		first, second := <-passes, <-passes
		assert.Equal(t, 3*time.Second, second.Sub(first))
		select {
		case <-passes:
			t.Error("a third pass ran")
		case <-time.After(time.Hour):
		}
	})
}
