package git

import (
	"fmt"
	"testing"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/stretchr/testify/require"
)

// repeat commits the tree of HEAD ten billion times over, in ten objects.
func (r repo) repeat() {
	opened, err := gogit.PlainOpen(r.dir)
	require.NoError(r.t, err)
	id := plumbing.NewHash(r.git("rev-parse", "HEAD^{tree}"))
	for range 10 {
		var folder object.Tree
		for i := range 10 {
			folder.Entries = append(folder.Entries, object.TreeEntry{Name: fmt.Sprint(i), Mode: filemode.Dir, Hash: id})
		}
		encoded := opened.Storer.NewEncodedObject()
		require.NoError(r.t, folder.Encode(encoded))
		id, err = opened.Storer.SetEncodedObject(encoded)
		require.NoError(r.t, err)
	}
	r.git("update-ref", "HEAD", r.git("commit-tree", "-m", "repeat", id.String()))
}

func TestAFolderThatIsRepeatedBillionsOfTimesIsNotWalked(t *testing.T) {
	treeOf := func(content string) Tree {
		r := newRepo(t)
		r.commit("one", "file", content)
		r.repeat()
		return fetchTree(t, r.mirror())
	}
	_, only := Edits(treeOf("a"), treeOf("b"))
	require.False(t, only)
	_, err := treeOf("-> elsewhere").Hash(".")
	require.ErrorContains(t, err, "limit")
}
