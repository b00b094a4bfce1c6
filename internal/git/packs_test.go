package git

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/stretchr/testify/require"
)

// slowStorage notes whether two reads were ever under way at once.
type slowStorage struct {
	*filesystem.Storage
	reading    atomic.Int32
	overlapped atomic.Bool
}

func (s *slowStorage) EncodedObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	defer s.reading.Add(-1)
	if s.reading.Add(1) > 1 {
		s.overlapped.Store(true)
		return nil, plumbing.ErrObjectNotFound
	}
	time.Sleep(20 * time.Millisecond)
	return s.Storage.EncodedObject(kind, id)
}

func TestAMergeReadsOneObjectAtATime(t *testing.T) {
	t.Parallel()
	r := newRepo(t)
	// The encoder reads a delta's object when a smaller one is whole: here the empty folder, and the empty file.
	r.commit("empty")
	for i := range 4 {
		files := []string{"f", strings.Repeat("a line\n", 200+i)}
		for n := range 30 + i {
			files = append(files, fmt.Sprint("site-", n), "")
		}
		r.commit("change", files...)
	}
	r.git("repack", "-qd")
	var ids []plumbing.Hash
	for id := range strings.FieldsSeq(r.git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")) {
		ids = append(ids, plumbing.NewHash(id))
	}
	from, to := &slowStorage{Storage: openStorage(filepath.Join(r.dir, ".git"))}, openStorage(t.TempDir())
	defer func() { _, _ = from.Close(), to.Close() }()
	_, err := writePack(to, from, ids, deltaWindow)
	require.False(t, from.overlapped.Load())
	require.NoError(t, err)
	for _, id := range ids {
		require.NoError(t, to.HasEncodedObject(id))
	}
}
