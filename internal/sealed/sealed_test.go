package sealed

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/wire"
)

type row struct{ Noise []byte }

func TestEveryRowArrivesOnceInPagesThatAHistoryCanHold(t *testing.T) {
	t.Parallel()
	var all []row
	for _, size := range []int{10, 3000, 20000, MaxRow*3/4 - 20} {
		for range 30 {
			noise := make([]byte, size)
			_, _ = rand.Read(noise)
			all = append(all, row{noise})
		}
	}
	var pages []wire.ReportPage
	got, err := Read[row](func(key []byte, after string) (wire.ReportPage, error) {
		from, _ := strconv.Atoi(after)
		page, err := Page(key, func(emit Emit[row]) error {
			for i := from; i < len(all); i++ {
				if !emit(strconv.Itoa(i+1), all[i]) {
					break
				}
			}
			return nil
		})
		payload, _ := json.Marshal(page)
		require.Less(t, len(payload), 256_000)
		pages = append(pages, page)
		return page, err
	})
	require.NoError(t, err)
	require.Equal(t, all, got)
	require.Greater(t, len(pages), 10)

	_, err = Read[row](func([]byte, string) (wire.ReportPage, error) { return pages[0], nil })
	require.ErrorContains(t, err, "cannot open", "a page from a history is of no use to another reader")
}
