package catalog

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/memo"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	// minCacheSize is where the cache of parses starts, in bytes. It grows with what the loads need together.
	minCacheSize = 4 << 20
	// entrySize is roughly what a cached value takes beside its text.
	entrySize = 512
)

// Loader loads catalogs, and keeps what it parsed by content, so that a commit costs what it
// changed. It is safe for concurrent use.
type Loader struct {
	reference git.Tree
	parses    *memo.Cache[parseKey, parse]
	renders   *render.Cache
	outlines  *memo.Cache[string, *placement.Outline]
	// pathsFrom is the folder from which the user gives paths, if that is not the top.
	pathsFrom string
	// parsed counts the misses of parses.
	parsed atomic.Int64
	// workingSets has the size of the last whole load of each repository and set of paths, such as a hub's.
	workingSets sync.Map
}

// parseKey has the path beside the hash, because problems and objects name their file.
type parseKey struct {
	what       reflect.Type
	path, hash string
}

// parse is a cached result. Its size is an estimate, in bytes.
type parse interface{ size() int }

// NewLoader returns a loader for units that draw on the given reference directory, which may be nil.
func NewLoader(reference git.Tree) *Loader {
	return &Loader{
		reference: reference,
		parses:    memo.New[parseKey, parse](minCacheSize),
		renders:   render.NewCache(),
		outlines:  memo.New[string, *placement.Outline](minCacheSize),
	}
}

// load is the state of one Load.
type load struct {
	*Catalog

	definitions []*placedDefinition
	plain       []*placedObject
	// brokenSites holds the sites that an unreadable file seems to define.
	brokenSites map[string]*fault

	// flat holds the folders that were read without a kustomization.
	flat []*scope

	visited map[visit]bool
	extent
	workingSet int
	// weight and grown count towards maxWeight and maxGrowth. overgrown holds the kustomizations that passed the latter.
	weight, grown int
	tooLarge      map[string]bool
	pluginHashes  map[[2]string][]string
	hashes        map[hashKey]string
	linked        map[string]bool
}

func newLoad(c *Catalog) *load {
	return &load{
		Catalog: c, brokenSites: map[string]*fault{}, visited: map[visit]bool{}, hashes: map[hashKey]string{}, linked: map[string]bool{},
		tooLarge: map[string]bool{}, pluginHashes: map[[2]string][]string{},
	}
}

// Load reads the folders that paths match, or the top folder if there are no paths. It never
// fails as a whole: what it cannot read is in Unreadable.
func (l *Loader) Load(repo string, tree git.Tree, paths []string) *Catalog {
	return l.load(repo, tree, paths, nil)
}

// load starts from the catalog of another tree, if there is one and the difference allows it.
func (l *Loader) load(repo string, tree git.Tree, paths []string, before *Catalog) (c *Catalog) {
	began := time.Now()
	panicked := catchPanic("", func() {
		if before != nil {
			c = before.revise(tree)
		}
		if c == nil {
			c = newLoad(newCatalog(l, repo, tree, paths)).readAll()
		}
	})
	if panicked != nil {
		c = newCatalog(l, repo, tree, paths)
		newLoad(c).fail(&fault{problems: panicked}, everywhere)
	}
	c.expires = expiry(time.Since(began))
	return c
}

func (l *load) readAll() *Catalog {
	own := fmt.Sprintf("%q %q", l.repo, l.paths)
	for other, size := range l.loader.workingSets.Range {
		if other != own {
			l.workingSet += size.(int)
		}
	}
	defer func(others int) { l.loader.workingSets.Store(own, l.workingSet-others) }(l.workingSet)
	for _, top := range l.match(l.paths) {
		l.walkTop(top)
	}
	l.transform()
	l.gatherRollouts()
	l.gatherFreezes()
	l.settleNamespaces()
	l.vetMembers()
	l.assemble()
	l.warnOfUnread()
	return l.Catalog
}

// cached returns the parse of what has some hash at a path, or else makes and keeps it. An error is not kept.
func cached[P parse](l *load, path, hash string, build func() (P, error)) (P, error) {
	key := parseKey{reflect.TypeFor[P](), path, hash}
	known, _ := l.loader.parses.Get(key)
	value, ok := known.(P)
	if !ok {
		var err error
		if value, err = build(); err != nil {
			return value, err
		}
		l.loader.parsed.Add(1)
		l.loader.parses.Grow((l.workingSet + value.size()) * 3 / 2)
		l.loader.parses.Put(key, value, value.size())
	}
	l.workingSet += value.size()
	return value, nil
}

// parseAt returns the parse of a file.
func parseAt[P parse](l *load, name string, parser func(name string, data []byte) P) (P, error) {
	hash, err := l.sharedHash(name)
	if err != nil {
		var none P
		return none, err
	}
	return parseHashed(l, name, hash, parser)
}

// parseHashed is parseAt for a file whose hash is known.
func parseHashed[P parse](l *load, name, hash string, parser func(name string, data []byte) P) (P, error) {
	return cached(l, name, hash, func() (value P, err error) {
		data, err := l.tree.ReadFile(name)
		if err != nil {
			return value, err
		}
		if panicked := catchPanic(name, func() { value = parser(name, data) }); panicked != nil {
			return value, errors.New(panicked[0].Cause)
		}
		return value, nil
	})
}

// catchPanic returns a panic of work as a problem of file. Parsers and renderers are fed whatever is pushed,
// and no commit may take the server down.
func catchPanic(file string, work func()) (problems []contract.Problem) {
	defer func() {
		if cause := recover(); cause != nil {
			problems = []contract.Problem{render.InternalProblem(yamldoc.Place{File: file}, fmt.Errorf("%v", cause))}
		}
	}()
	work()
	return nil
}

type hashKey struct {
	path      string
	reference bool
}

// hashOf identifies what is at a path, or why nothing can be read there.
func (l *load) hashOf(name string, reference bool) string {
	key := hashKey{name, reference}
	if hash, ok := l.hashes[key]; ok {
		return hash
	}
	hash, err := "no reference", error(nil)
	if !reference {
		hash, err = l.sharedHash(name)
	} else if l.loader.reference != nil {
		hash, err = l.loader.reference.Hash(name)
	}
	if err != nil {
		hash = render.Reason(err)
	}
	l.hashes[key] = hash
	return hash
}

func (c *Catalog) inputs(base string) render.Inputs {
	return render.Inputs{Repo: c.tree, Base: base, Reference: c.loader.reference, Cache: c.loader.renders, Builder: &c.budget}
}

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
		pattern, options := cutOptions(p)
		paths = append(paths, path.Join(globEscapes.Replace(inside), pattern)+options)
	}
	if len(paths) == 0 {
		paths = []string{inside}
	}
	loader := NewLoader(reference)
	loader.pathsFrom = inside
	return loader.Load(repo, tree, paths), nil
}
