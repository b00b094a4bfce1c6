package cached

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnAnswerServesUntilItExpiresOrIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			cache TTL[int]
			reads int
		)
		get := func() int {
			value, err := cache.Get(t.Context(), "key", time.Minute, func(context.Context) (int, error) { reads++; return reads, nil })
			require.NoError(t, err)
			return value
		}
		require.Equal(t, []int{1, 1}, []int{get(), get()})
		cache.Forget("key")
		require.Equal(t, 2, get())
		time.Sleep(time.Minute) // The clock is synctest's.
		require.Equal(t, 3, get())
	})
}

func TestAFailureKeepsTheLastAnswerAndAnAbsenceDropsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errDown, errGone := errors.New("down"), errors.New("gone")
		outcomes := make(chan error, 1)
		get := ShareOne(Policy{Timeout: time.Minute, Wait: time.Second, Absent: errGone}, func(context.Context) (string, error) {
			return "value", <-outcomes
		})
		outcomes <- nil
		first := get(t.Context())
		require.Equal(t, "value", first.Value)
		require.Equal(t, first, get(t.Context()), "a read that hangs leaves the last answer")

		outcomes <- errDown
		synctest.Wait()
		outcomes <- errDown
		require.Equal(t, Reading[string]{Value: "value", At: first.At, Err: errDown}, get(t.Context()))
		outcomes <- errGone
		require.Equal(t, Reading[string]{Err: errGone, Absent: true}, get(t.Context()))
	})
}
