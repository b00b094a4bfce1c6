package catalog

import (
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"

	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
)

const (
	mountPrefix = ".mount-"
	objectsFile = ".objects.yaml"
)

var mountPattern = regexp.MustCompile(`\.mount-\d+/?`)

// view is the file system of one build. It shows the tree once for each kustomization, with
// that one rewritten, so that a base can hold other objects for each of its overlays.
type view struct {
	tree    git.Tree
	mounts  int
	written fstest.MapFS
}

func newView(tree git.Tree) *view { return &view{tree: tree, written: fstest.MapFS{}} }

// mount returns a new path to a folder of the tree.
func (v *view) mount(dir string) string {
	v.mounts++
	return path.Join(mountPrefix+strconv.Itoa(v.mounts), dir)
}

func (v *view) write(dir, name, text string) {
	v.written[path.Join(dir, name)] = &fstest.MapFile{Data: []byte(text)}
}

// route returns the file system that holds a path, and the path there.
func (v *view) route(name string) (fs.FS, string) {
	mount, inside, _ := strings.Cut(name, "/")
	if v.written[name] != nil || !strings.HasPrefix(mount, mountPrefix) || slices.Contains(kustomize.FileNames, path.Base(name)) {
		return v.written, name
	}
	return v.tree, path.Clean(inside)
}

func (v *view) Open(name string) (fs.File, error) {
	files, name := v.route(name)
	return files.Open(name)
}

func (v *view) ReadFile(name string) ([]byte, error) { return fs.ReadFile(v.route(name)) }

func (v *view) Stat(name string) (fs.FileInfo, error) { return fs.Stat(v.route(name)) }
