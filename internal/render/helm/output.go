package helm

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Manifest is one document of a template's output. Each is read by itself, so the limits of a file are those of one site.
type Manifest struct {
	// Digest covers all that Parse reads.
	Digest   string
	Text     string
	template *template
}

// Manifests cuts the output into documents where Helm does.
func (o Output) Manifests() (manifests []Manifest) {
	t, source := newTemplate(o.File, o.Source), render.Digest(o.File, o.Source)
	for text := range strings.SplitSeq("\n"+strings.TrimSpace(o.Text), "\n---") {
		if text = strings.TrimSpace(text); text != "" {
			// A copy, so that a document that is kept does not keep the whole output.
			manifests = append(manifests, Manifest{render.Digest(source, text), text + "\n", t})
		}
	}
	return manifests
}

// File returns the template's path.
func (m Manifest) File() string { return m.template.file }

var nameLine = regexp.MustCompile(`(?m)^  name: *["']?([\w.-]+)`)

// Parse reads the manifest. Its lines are the template's, and its fields start with the object's name, since many share those lines.
func (m Manifest) Parse() ([]yamldoc.Document, []contract.Problem) {
	docs, problems := yamldoc.Parse(m.File(), []byte(m.Text))
	lines := m.template.linesOf(m.Text)
	for i := range problems {
		p := &problems[i]
		p.Line, p.Cause = lines.of(p.Line), "in the template's output: "+p.Cause
		if name := nameLine.FindStringSubmatch(m.Text); name != nil {
			p.Field = strings.TrimSuffix(yamldoc.Quote(name[1])+"."+p.Field, ".")
		}
	}
	for i := range docs {
		doc := &docs[i]
		lines.move(doc.Root)
		doc.Line, doc.Label = doc.Root.Line, yamldoc.Quote(strings.TrimSpace(doc.Kind+" "+doc.Name))
	}
	return docs, problems
}

// Applies tells whether a document is for the hub. A hook of an install or an upgrade is an object like any other.
// One of a test, a rollback or a deletion would run at the wrong time, and gets a warning.
func (o Options) Applies(doc yamldoc.Document) (bool, []contract.Problem) {
	hook := doc.Top().Get("metadata", "annotations", "helm.sh/hook")
	switch events := strings.ToLower(hook.Text()); {
	case !hook.Given():
		return true, nil
	case o.SkipHooks, o.SkipTests && strings.Contains(events, "test"):
		return false, nil
	case strings.Contains(events, "-install"), strings.Contains(events, "-upgrade"):
		return true, nil
	default:
		cause := "this Helm hook is not applied, since it is not one of an install or an upgrade"
		return false, []contract.Problem{hook.Warning(cause, "remove it, list its template in .helmignore, or set skipHooks")}
	}
}

// template finds the line of a template that a line of its output came from. Helm does not tell, so it goes by their keys.
type template struct {
	file string
	// byText holds the documents of the template that have each line.
	byText map[string][]int
	// byKey holds, for each document, the lines that start with each key.
	byKey []map[string][]int
}

func newTemplate(file, source string) *template {
	t := &template{file: file, byText: map[string][]int{}, byKey: []map[string][]int{{}}}
	for i, line := range strings.Split(source, "\n") {
		if strings.HasPrefix(line, "---") {
			t.byKey = append(t.byKey, map[string][]int{})
			continue
		}
		doc, key := len(t.byKey)-1, keyOf(line)
		t.byKey[doc][key] = append(t.byKey[doc][key], i+1)
		// A line that many documents have tells none of them apart.
		if known := t.byText[line]; len(known) < maxAlike && !slices.Contains(known, doc) {
			t.byText[line] = append(known, doc)
		}
	}
	return t
}

const maxAlike = 32

func keyOf(line string) string {
	key, _, _ := strings.Cut(line, ":")
	return key
}

// lineMap holds the template's line for each line of a manifest.
type lineMap []int

// linesOf takes the document of the template that has most of the manifest's lines. A line with no match, such as one
// from toYaml, gets the place of the one before.
func (t *template) linesOf(text string) lineMap {
	lines, votes, best := strings.Split(text, "\n"), map[int]int{}, 0
	for _, line := range lines[:len(lines)-1] {
		for _, doc := range t.byText[line] {
			if votes[doc]++; votes[doc] > votes[best] {
				best = doc
			}
		}
	}
	mapped, last := make(lineMap, len(lines)), 0
	for i, line := range lines {
		if candidates := t.byKey[best][keyOf(line)]; len(candidates) > 0 && line != "" {
			// With none further down, a loop has begun again.
			next, _ := slices.BinarySearch(candidates, last+1)
			last = candidates[min(next, len(candidates)-1)]
		}
		mapped[i] = max(last, 1)
	}
	return mapped
}

func (m lineMap) of(line int) int { return m[min(max(line, 1), len(m))-1] }

// move gives each node its line in the template. An alias leads to a node again, so the column marks one that is done.
func (m lineMap) move(n *yaml.Node) {
	const done = -1
	if n.Column == done {
		return
	}
	n.Line, n.Column = m.of(n.Line), done
	for _, child := range n.Content {
		m.move(child)
	}
}
