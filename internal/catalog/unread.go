package catalog

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render/helm"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	// maxUnreadSearched bounds the entries that are looked at below one folder with no kustomization.
	maxUnreadSearched = 50_000
	// maxUnreadNamed bounds the folders, and the paths, in one warning.
	maxUnreadNamed = 10
)

// definingKind matches the kind of a document that makes a site or a policy.
var definingKind = regexp.MustCompile(`(?m)(?:^(?:- |  )?|[{,]\s*)["']?kind["']?\s*:\s*["']?` +
	`(?:SiteConfig|ClusterInstance|ClusterDeployment|ManagedCluster|PolicyGenTemplate|PolicyGenerator|Policy)["']?\s*(?:[,}#]|$)`)

// glance is what a look at a file that is not read shows.
type glance struct{ defines bool }

func (glance) size() int { return entrySize }

func glanceAt(name string, data []byte) glance {
	text, _ := yamldoc.Text(name, data)
	return glance{definingKind.Match(text)}
}

// unreadSearch finds the folders with definitions that nothing has read.
type unreadSearch struct {
	*load
	seen           map[string]bool
	entries        int
	folders, paths []string
}

// warnOfUnread names the definitions below each folder that was read without a kustomization, and so without its subfolders.
func (l *load) warnOfUnread() {
	for _, s := range l.flat {
		search := unreadSearch{load: l, seen: map[string]bool{s.dir: true}}
		entries, _ := l.tree.ReadDir(s.dir)
		if search.below(s.listed, entries); len(search.folders) == 0 {
			continue
		}
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return isYAML(e.Name()) && !isHidden(e) }) {
			search.paths = slices.Insert(search.paths, 0, s.listed)
		}
		for i, name := range search.paths {
			search.paths[i] = "--path " + l.loader.asTyped(name)
		}
		l.warnings = append(l.warnings, yamldoc.Place{File: s.listed}.Warning(
			"without a kustomization subfolders are not read, and there are definitions in "+someOf(search.folders, ", "),
			"give "+someOf(search.paths, " ")+", or list what is to be read in a kustomization.yaml"))
	}
}

func isHidden(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") }

// below searches the subfolders of a folder. Where each of several has definitions, one glob stands for them.
func (u *unreadSearch) below(dir string, entries []fs.DirEntry) {
	var found []string
	subfolders := 0
	for _, e := range entries {
		if !e.IsDir() || isHidden(e) {
			continue
		}
		subfolders++
		if name := path.Join(dir, e.Name()); u.visit(name) {
			found = append(found, name)
		}
	}
	if u.folders = append(u.folders, found...); len(found) > 1 && len(found) == subfolders {
		found = []string{path.Join(dir, "*")}
	}
	u.paths = append(u.paths, found...)
}

// visit searches a folder, and tells whether a path to it would read definitions.
func (u *unreadSearch) visit(dir string) bool {
	resolved, err := u.tree.Resolve(dir)
	if err != nil || u.seen[resolved] || u.reached[dir] || u.reached[resolved] || u.isShared(dir) || u.entries > maxUnreadSearched {
		return false
	}
	entries, _ := u.tree.ReadDir(dir)
	u.seen[resolved], u.entries = true, u.entries+len(entries)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return slices.Contains(ownIndexes, e.Name()) }) {
		return true
	}
	u.below(dir, entries)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		name := path.Join(dir, e.Name())
		if e.IsDir() || isHidden(e) || !isYAML(name) || u.reached[name] || u.sharedPaths.Has(name) {
			return false
		}
		// An edit to the file can change the warning, so parseAt's note of that is needed.
		seen, _ := parseAt(u.load, name, glanceAt)
		return seen.defines
	})
}

// ownIndexes are the files by which a folder says for itself what is read below it.
var ownIndexes = append([]string{helm.ChartFile}, kustomize.FileNames...)

var shellWord = regexp.MustCompile(`^[\w./-]+$`)

// asTyped returns a path from the top of the tree as it is given on the command line.
func (l *Loader) asTyped(name string) string {
	if name == l.pathsFrom {
		name = "."
	}
	if name = strings.TrimPrefix(name, l.pathsFrom+"/"); shellWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

func someOf(items []string, separator string) string {
	if more := len(items) - maxUnreadNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxUnreadNamed], separator), more)
	}
	return strings.Join(items, separator)
}
