package catalog

import (
	"fmt"
	"path"
	"strings"

	"github.com/ztpflow/ztpflow/internal/git"
)

// Checkout is a folder on this machine, read as a server would read its repository.
type Checkout struct {
	// Dir may lie inside a Git checkout. Its kustomizations then reach up to that checkout's
	// top, and files are named from there.
	Dir string
	// Paths are folders, or globs of folders, from Dir. With none, Dir itself is read.
	Paths []string
	// Reference is the reference directory, if any.
	Reference string
}

var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// Load returns the checkout's catalog, as that of the named repository.
func (c Checkout) Load(repo string) (*Catalog, error) {
	top, inside, err := git.Checkout(c.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot read the folder %s: %w", c.Dir, err)
	}
	tree, err := git.Dir(top)
	if err != nil {
		return nil, err
	}
	var reference git.Tree
	if c.Reference != "" {
		if reference, err = git.Dir(c.Reference); err != nil {
			return nil, fmt.Errorf("the reference directory: %w", err)
		}
	}
	var paths []string
	for _, p := range c.Paths {
		paths = append(paths, path.Join(globEscapes.Replace(inside), p))
	}
	if len(paths) == 0 {
		paths = []string{inside}
	}
	return NewLoader(reference).Load(repo, tree, paths), nil
}
