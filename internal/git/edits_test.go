package git

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEditsAreToldFromEveryOtherChange(t *testing.T) {
	r := newRepo(t)
	m := r.mirror()
	r.commit("Begin", "a.yaml", "1", "sites/b.yaml", "1", "sites/c.yaml", "1", "other/d.yaml", "1")
	last := fetchTree(t, m)
	next := func(files ...string) ([]string, bool) {
		r.commit("Change", files...)
		before := last
		last = fetchTree(t, m)
		return Edits(before, last)
	}
	edited, only := next("a.yaml", "2", "sites/c.yaml", "2")
	require.True(t, only)
	require.Equal(t, []string{"a.yaml", "sites/c.yaml"}, edited)
	edited, only = next()
	require.True(t, only)
	require.Empty(t, edited)

	_, only = next("sites/new.yaml", "1")
	require.False(t, only, "a new file")
	r.git("mv", "sites/new.yaml", "sites/newer.yaml")
	_, only = next()
	require.False(t, only, "a rename")
	r.git("rm", "-q", "a.yaml")
	_, only = next("a.yaml/inside", "1")
	require.False(t, only, "a folder in place of a file")
	next("other/link", "-> ../sites")
	_, only = next("sites/b.yaml", "2")
	require.False(t, only, "an edit that a link shows elsewhere")
}
