package git

// Edits returns the files whose content differs between two trees, and enters only the folders that
// differ. only is false if anything else differs, or if a link could show one file under two paths.
func Edits(before, after Tree) (files []string, only bool) {
	from, isOurs := before.(*tree)
	to, isOursToo := after.(*tree)
	if !isOurs || !isOursToo {
		return nil, false
	}
	if links, err := to.store.links(to.root); err != nil || len(links) > 0 {
		return nil, false
	}
	c := comparison{from: from.store, to: to.store}
	if !c.onlyEdits(from.root, to.root) {
		return nil, false
	}
	return c.edited, true
}

type comparison struct {
	from, to store
	edited   []string
	compared int
}

// maxCompared bounds a comparison. Git stores a repeated folder once, so a small commit can hold billions of files.
const maxCompared = 100_000

func (c *comparison) onlyEdits(was, is node) bool {
	if c.compared++; c.compared > maxCompared {
		return false
	}
	if was.name != is.name || was.kind != is.kind || is.kind != kindFile && is.kind != kindFolder {
		return false
	}
	old, oldErr := c.from.hash(was)
	current, err := c.to.hash(is)
	switch {
	case oldErr != nil || err != nil:
		return false
	case old == current:
		return true
	case is.kind == kindFile:
		c.edited = append(c.edited, is.path)
		return true
	}
	had, oldErr := c.from.list(was)
	has, err := c.to.list(is)
	if oldErr != nil || err != nil || len(had) != len(has) {
		return false
	}
	for i := range has {
		knownSame := had[i] == has[i] && !has[i].id.IsZero()
		if !knownSame && !c.onlyEdits(was.child(had[i]), is.child(has[i])) {
			return false
		}
	}
	return true
}
