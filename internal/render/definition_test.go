package render_test

import (
	"errors"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

type panicking struct{ render.Format }

func (panicking) Render(render.Inputs, *yamldoc.Report) []render.Object { panic("a bug") }

func TestAPanicBecomesTheUnitsProblem(t *testing.T) {
	objects, problems := render.Definition{Place: yamldoc.Place{File: "f.yaml"}, Format: panicking{}}.Render(render.Inputs{})
	require.Empty(t, objects)
	require.Len(t, problems, 1)
	require.Equal(t, render.InternalFault+"a bug", problems[0].Cause)
}

func TestNoPathLeavesItsTree(t *testing.T) {
	in := render.Inputs{Base: "a/b", Reference: rendertest.NewTree(nil)}
	for written, want := range map[string]bool{"x": true, "../../x": true, "../../../x": false, "/x": false, "x/../../../..": false} {
		_, inside := in.InRepo(written)
		require.Equal(t, want, inside, written)
	}
	_, inside := in.InReference("source-crs/../../x")
	require.False(t, inside)
}

func TestCacheDropsWhatWasUsedLongestAgo(t *testing.T) {
	cache := render.NewCache(25_000)
	var built []string
	for _, key := range []string{"a", "b", "a", "c", "a", "b"} {
		_, err := render.Memo(cache, key, func() (string, int, error) {
			built = append(built, key)
			return key, 10_000, nil
		})
		require.NoError(t, err)
	}
	require.Equal(t, []string{"a", "b", "c", "b"}, built)
}

func TestCacheKeepsNoError(t *testing.T) {
	cache := render.NewCache(1000)
	_, err := render.Memo(cache, "k", func() (int, int, error) { return 1, 1, errors.New("unreadable") })
	require.Error(t, err)
	value, err := render.Memo(cache, "k", func() (int, int, error) { return 2, 1, nil })
	require.NoError(t, err)
	require.Equal(t, 2, value)
}

func TestCacheServesManyGoroutines(t *testing.T) {
	cache := render.NewCache(5000)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for i := range 2000 {
				value, _ := render.Memo(cache, strconv.Itoa(i%30), func() (int, int, error) { return i % 30, 1, nil })
				assert.Equal(t, i%30, value)
			}
		})
	}
	group.Wait()
}

func TestLoadSeesAChangedFile(t *testing.T) {
	in := render.Inputs{Cache: render.NewCache(1 << 20)}
	for _, kind := range []string{"Old", "New"} {
		in.Repo = rendertest.NewTree(rendertest.Files{"f.yaml": "kind: " + kind})
		path, _ := in.InRepo("f.yaml")
		file, ok := in.Load(path, yamldoc.Place{}, &yamldoc.Report{})
		require.True(t, ok)
		require.Equal(t, kind, file.Documents[0].Kind)
	}
}
