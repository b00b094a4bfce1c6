package catalog

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/ztpflow/ztpflow/internal/render"
)

// maxSearched bounds the entries that are looked at in a folder that failed to load.
const maxSearched = 200

// clues are what the words of something unreadable suggest that it holds. They only ever make ztpflow wait: nothing is parsed,
// and nothing applied. An earlier commit cannot stand in for them, since it does not show what the broken edit added.
type clues struct {
	// sites are the values of clusterName, and the names of ManagedClusters. Their plain objects must not pass to
	// a resources unit meanwhile.
	sites []string
	// namespaces are the values of that key.
	namespaces []string
	// names are the values of all keys that end in "name". They are complete if ofFile is set.
	names  []string
	ofFile bool
	// policies is set if it may hold a policy, which may then be for any cluster.
	policies bool
	// binding narrows that, if it is not nil.
	binding *render.Binding
}

var policyKeys = []string{"bindingRules", "policyDefaults", "policy-templates"}

func separatesWords(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '.' && r != '_'
}

// cluesIn looks through a file that has an error.
func cluesIn(data []byte) *clues {
	c, previous := &clues{ofFile: true}, ""
	// inCluster is true between a ManagedCluster's kind and its name.
	inCluster := false
	// The error may be its encoding. Without its zero bytes, a wide one still shows its ASCII.
	for field := range bytes.FieldsFuncSeq(bytes.ReplaceAll(data, []byte{0}, nil), separatesWords) {
		word := string(field)
		switch {
		case previous == "clusterName", previous == "name" && inCluster:
			c.sites, inCluster = append(c.sites, word), false
		case previous == "namespace":
			c.namespaces = append(c.namespaces, word)
		case previous == "kind":
			inCluster = word == "ManagedCluster"
		}
		if strings.HasSuffix(previous, "name") || strings.HasSuffix(previous, "Name") {
			c.names = append(c.names, word)
		}
		if strings.HasPrefix(word, "Policy") || strings.HasPrefix(word, "Placement") || slices.Contains(policyKeys, word) {
			c.policies = true
		}
		previous = word
	}
	// A policy's hub templates may speak of a clusterName too.
	holds := func(kind string) bool { return bytes.Contains(data, []byte(kind)) }
	if c.policies && !holds("SiteConfig") && !holds("ClusterInstance") && !holds("ClusterDeployment") {
		c.sites, c.namespaces = nil, nil
	}
	return c
}

// mention tells whether the file names a site, an object, or a policy set given as "namespace/name".
func (c *clues) mention(name string) bool {
	words := strings.FieldsFunc(path.Base(name), separatesWords)
	return len(words) == 0 || slices.Contains(c.names, words[0])
}

// cluesBelow looks through a folder whose kustomization cannot be followed. It returns nil if that shows neither sites nor policies.
func (l *load) cluesBelow(dir string) *clues {
	c, seen := &clues{}, 0
	// What cannot be read adds nothing.
	_ = fs.WalkDir(l.tree, dir, func(name string, e fs.DirEntry, err error) error {
		if seen++; err != nil || seen > maxSearched {
			return fs.SkipAll
		}
		if !e.IsDir() && isYAML(name) && !strings.HasPrefix(e.Name(), "kustomization") {
			data, _ := l.tree.ReadFile(name)
			found := cluesIn(data)
			c.sites, c.policies = append(c.sites, found.sites...), c.policies || found.policies
		}
		return nil
	})
	if len(c.sites) == 0 && !c.policies {
		return nil
	}
	return c
}

// mayHoldPolicies tells whether a new site must wait for what failed to load.
func (f *fault) mayHoldPolicies() bool {
	if f.clues != nil {
		return f.clues.policies
	}
	// Among sites, and no policy set, a missing file is taken for a site.
	for s := f.beside; s != nil; s = s.parent {
		if s.hasSites || s.hasSets {
			return s.hasSets
		}
	}
	return true
}
