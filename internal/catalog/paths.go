package catalog

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// top is a folder that a path matched. Its plain objects outside any site are one unit.
type top struct {
	pattern, folder string
}

// match returns the folders that the paths match, sorted, so that their order plays no part.
func (l *load) match(paths []string) []*top {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var tops []*top
	for _, written := range paths {
		// A leading slash is how people write the top of the repository.
		pattern := path.Clean(strings.TrimLeft(written, "/"))
		folders, err := l.glob(pattern)
		if err == nil && len(folders) == 0 {
			err = errors.New("matches no folder")
		}
		if err != nil {
			l.failAt(location{pattern: pattern}, contract.Problem{
				Cause: "the path " + yamldoc.Quote(written) + " " + render.Reason(err),
				Fix:   "give a folder, or a glob of folders, from the top of the repository",
			})
		}
		for _, folder := range folders {
			tops = append(tops, &top{pattern, folder})
		}
	}
	slices.SortStableFunc(tops, func(a, b *top) int { return strings.Compare(a.folder, b.folder) })
	return slices.CompactFunc(tops, func(a, b *top) bool { return a.folder == b.folder })
}

// glob is fs.Glob for folders, except that a folder that cannot be read is an error, and
// that, as in a shell, a wildcard does not match a leading dot.
func (l *load) glob(pattern string) ([]string, error) {
	stat, err := l.tree.Stat(pattern)
	switch {
	case err == nil && stat.IsDir():
		return []string{pattern}, nil
	case err == nil:
		return nil, errors.New("is a file")
	case !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case strings.Contains(pattern, "**"):
		return nil, errors.New("has **, which is not supported: each * matches one level")
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, errors.New("is not a valid glob")
	}
	folders := []string{"."}
	for part := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, folder := range folders {
			matched, err := l.subfolders(folder, part)
			if err != nil {
				return nil, err
			}
			next = append(next, matched...)
		}
		if folders = next; len(folders) > maxSteps {
			return nil, errors.New("matches too many folders")
		}
	}
	return folders, nil
}

func (l *load) subfolders(folder, pattern string) ([]string, error) {
	entries, err := l.tree.ReadDir(folder)
	var matched []string
	for _, e := range entries {
		hidden := strings.HasPrefix(e.Name(), ".") && !strings.HasPrefix(pattern, ".")
		// A submodule or a broken link may stand for a folder, and walking it says what is wrong.
		if ok, _ := path.Match(pattern, e.Name()); ok && !hidden && !e.Type().IsRegular() {
			matched = append(matched, path.Join(folder, e.Name()))
		}
	}
	return matched, err
}
