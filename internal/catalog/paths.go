package catalog

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// top is a folder that a path matched. Its plain objects outside any site are one unit.
type top struct {
	pattern, folder string
	pathOptions
}

// pathOptions are what follows a path's folder, as in sites:namespace=ztp.
type pathOptions struct {
	written string
	// namespace is for the objects that need one and have none.
	namespace string
	// release and values are for a chart: the release's name, and the values files from its folder.
	release string
	values  []string
}

var (
	optionKeys     = []string{"namespace", "release", "values"}
	optionsPattern = regexp.MustCompile(`(?::[A-Za-z]+=[^:]*)+$`)
)

// cutOptions parts a path from its options, which keep their first colon.
func cutOptions(written string) (pattern, options string) {
	options = optionsPattern.FindString(written)
	return strings.TrimSuffix(written, options), options
}

func parseOptions(written string) (o pathOptions, cause, fix string) {
	o.written = written
	for _, option := range strings.Split(written, ":")[1:] {
		switch key, value, _ := strings.Cut(option, "="); {
		case !slices.Contains(optionKeys, key):
			fix := yamldoc.Suggest(key, optionKeys, "use one of "+strings.Join(optionKeys, ", "))
			return o, "has the unknown option " + yamldoc.Quote(key), fix
		case key == "values":
			o.values = append(o.values, value)
		case len(validation.IsDNS1123Label(value)) > 0:
			return o, "has a " + key + " that is not a valid name", "use lower-case letters, digits and '-'"
		case key == "release":
			o.release = value
		default:
			o.namespace = value
		}
	}
	return o, "", ""
}

// match returns the folders that the paths match, sorted, so that their order plays no part.
func (l *load) match(paths []string) []*top {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var tops []*top
	for _, written := range paths {
		pattern, rest := cutOptions(written)
		// A leading slash is how people write the top of the repository.
		pattern = path.Clean(strings.TrimLeft(pattern, "/"))
		options, cause, fix := parseOptions(rest)
		if cause != "" {
			l.failAt(location{pattern: pattern}, contract.Problem{Cause: "the path " + yamldoc.Quote(written) + " " + cause, Fix: fix})
			continue
		}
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
			tops = append(tops, &top{pattern, folder, options})
		}
	}
	slices.SortStableFunc(tops, func(a, b *top) int {
		return cmp.Or(strings.Compare(a.folder, b.folder), strings.Compare(b.written, a.written))
	})
	// A folder is read once for each set of options, and then not without them, so that one of a glob's can have its own.
	return slices.CompactFunc(tops, func(a, b *top) bool {
		return a.folder == b.folder && (a.written == b.written || a.written == "" || b.written == "")
	})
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
