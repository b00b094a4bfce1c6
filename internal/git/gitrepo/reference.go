package gitrepo

import (
	"fmt"
	"sync"

	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/git"
)

// Reference is the directory of extra manifests and source CRs that all repositories share.
type Reference struct {
	dir string

	mu      sync.Mutex
	hash    string
	current *catalog.Loader
}

// OpenReference reads the reference directory. With an empty dir there is none.
func OpenReference(dir string) (*Reference, error) {
	r := &Reference{dir: dir, current: catalog.NewLoader(nil)}
	_, err := r.Reload()
	return r, err
}

// Reload reads the directory again, and returns its hash.
func (r *Reference) Reload() (string, error) {
	if r.dir == "" {
		return "", nil
	}
	tree, err := git.Dir(r.dir)
	if err != nil {
		return "", fmt.Errorf("the reference directory: %w", err)
	}
	hash, err := tree.Hash(".")
	if err != nil {
		return "", fmt.Errorf("the reference directory: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if hash != r.hash {
		r.hash, r.current = hash, catalog.NewLoader(tree)
	}
	return hash, nil
}

func (r *Reference) loader() *catalog.Loader {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}
