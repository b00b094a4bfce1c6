package git

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strings"
)

// maxLinksBelow bounds the links in a folder. Git stores a repeated folder once, so a small commit can hold billions.
const maxLinksBelow = 100_000

func (t *tree) Hash(name string) (string, error) {
	n, err := t.find("hash", name)
	if err != nil {
		return "", err
	}
	if n.kind != kindFolder {
		id, err := t.store.hash(n)
		return id.String(), failed("hash", name, err)
	}
	sum, err := t.folderHashes.get(n.path, func() (string, error) { return t.hashFolder(n) })
	return sum, failed("hash", name, err)
}

// hashFolder hashes a folder and all that its links reach, each once, since links may form cycles.
func (t *tree) hashFolder(folder node) (string, error) {
	var ids []string
	seen := map[string]bool{folder.path: true}
	for queue := []node{folder}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		id, err := t.store.hash(n)
		if err != nil {
			return "", err
		}
		ids = append(ids, id.String())
		if n.kind != kindFolder {
			continue
		}
		links, err := t.store.links(n)
		if err != nil {
			return "", err
		}
		for _, link := range links {
			if target, err := t.follow(path.Join(n.path, link)); err != nil {
				ids = append(ids, link+": "+err.Error())
			} else if !seen[target.path] {
				seen[target.path] = true
				queue = append(queue, target)
			}
		}
	}
	if len(ids) == 1 {
		return ids[0], nil
	}
	sum := sha256.Sum256([]byte(strings.Join(ids, "\n")))
	return hex.EncodeToString(sum[:]), nil
}

// linksBelow computes store.links for one folder from the answers for its subfolders.
func linksBelow(s store, folder node) ([]string, error) {
	entries, err := s.list(folder)
	if err != nil {
		return nil, err
	}
	var links []string
	for _, e := range entries {
		if e.kind == kindLink {
			links = append(links, e.name)
		}
		if e.kind != kindFolder {
			continue
		}
		below, err := s.links(folder.child(e))
		if err != nil {
			return nil, err
		}
		for _, link := range below {
			links = append(links, e.name+"/"+link)
		}
		if len(links) > maxLinksBelow {
			return nil, fmt.Errorf("it holds more than the limit of %d symbolic links", maxLinksBelow)
		}
	}
	return links, nil
}
