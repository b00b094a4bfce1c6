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

func TestNoPathLeavesItsTree(t *testing.T) {
	in := render.Inputs{Base: "a/b", Reference: rendertest.NewTree(nil)}
	for written, want := range map[string]bool{"x": true, "../../x": true, "../../../x": false, "/x": false, "x/../../../..": false} {
		_, inside := in.InRepo(written)
		require.Equal(t, want, inside, written)
	}
	_, inside := in.InReference("source-crs/../../x")
	require.False(t, inside)
}

func TestCacheKeepsNoError(t *testing.T) {
	cache := render.NewCache()
	_, err := render.Memo(cache, "k", func() (int, int, error) { return 1, 1, errors.New("unreadable") })
	require.Error(t, err)
	value, err := render.Memo(cache, "k", func() (int, int, error) { return 2, 1, nil })
	require.NoError(t, err)
	require.Equal(t, 2, value)
}

func TestCacheServesManyGoroutines(t *testing.T) {
	cache := render.NewCache()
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
	in := render.Inputs{Cache: render.NewCache()}
	for _, kind := range []string{"Old", "New"} {
		in.Repo = rendertest.NewTree(rendertest.Files{"f.yaml": "kind: " + kind})
		path, _ := in.InRepo("f.yaml")
		file, ok := in.Load(path, yamldoc.Place{}, &yamldoc.Report{})
		require.True(t, ok)
		require.Equal(t, kind, file.Documents[0].Kind)
	}
}
