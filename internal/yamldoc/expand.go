package yamldoc

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// extent is what a node amounts to with every alias in it expanded.
type extent struct {
	depth, values, bytes int
	valid                bool
}

// expander replaces aliases by the nodes that they name, and folds merge keys in. Nodes are
// shared and not copied, so a billion laughs are counted without being built.
type expander struct {
	file   string
	report *Report
	// anchors holds nil for a node that is being expanded.
	anchors       map[*yaml.Node]*extent
	path          []step
	values, bytes int
	faults        int
	exhausted     bool
}

// step is a map's key, or else a list's index.
type step struct {
	key   *yaml.Node
	index int
}

// expand works in place. It returns the node that stands for n, and its depth.
func (e *expander) expand(n *yaml.Node) (*yaml.Node, int) {
	if n.Kind == yaml.AliasNode {
		return n.Alias, e.alias(n)
	}
	if n.Anchor == "" {
		return n, e.content(n)
	}
	values, bytes, faults := e.values, e.bytes, e.faults
	e.anchors[n] = nil
	depth := e.content(n)
	e.anchors[n] = &extent{depth: depth, values: e.values - values, bytes: e.bytes - bytes, valid: e.faults == faults}
	return n, depth
}

func (e *expander) alias(n *yaml.Node) int {
	target := e.anchors[n.Alias]
	switch {
	case target == nil:
		e.stop(n, "an alias is inside the anchor that it names", "move it out")
		return 0
	case len(e.path)+target.depth > MaxDepth:
		e.stop(n, tooDeep, "flatten it")
	case !target.valid:
		e.faults++
	}
	e.spend(n, target.values, target.bytes)
	return target.depth
}

func (e *expander) content(n *yaml.Node) int {
	e.spend(n, 1, len(n.Value))
	if n.Style&yaml.TaggedStyle != 0 && !validTag(n) {
		e.fault(n, "the value has a YAML tag that is unknown or does not fit it", "quote a value that starts with !")
	}
	if n.Kind == yaml.ScalarNode {
		return 0
	}
	if len(e.path) >= MaxDepth {
		e.stop(n, tooDeep, "flatten it")
	}
	depth := 0
	for i := 0; i < len(n.Content) && !e.exhausted; i++ {
		at := step{index: i}
		if n.Kind == yaml.MappingNode {
			at.key = n.Content[i&^1]
		}
		e.path = append(e.path, at)
		child, below := e.expand(n.Content[i])
		e.path = e.path[:len(e.path)-1]
		n.Content[i], depth = child, max(depth, below)
	}
	if n.Kind == yaml.MappingNode && !e.exhausted {
		e.foldKeys(n)
	}
	return depth + 1
}

func validTag(n *yaml.Node) bool {
	switch n.ShortTag() {
	case "!!map":
		return n.Kind == yaml.MappingNode
	case "!!seq":
		return n.Kind == yaml.SequenceNode
	case "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!binary", "!!merge":
		var value any
		return n.Kind == yaml.ScalarNode && n.Decode(&value) == nil
	default:
		return false
	}
}

// foldKeys checks a mapping's keys, and replaces its merge keys by the entries that it lacks.
func (e *expander) foldKeys(n *yaml.Node) {
	seen := make(map[string]int, len(n.Content)/2)
	own := n.Content[:0]
	var merged []*yaml.Node
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		first, repeated := seen[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			e.fault(key, "a key is "+shape(key), "quote a value that starts with {{")
		case repeated:
			e.path = append(e.path, step{key: key})
			e.fault(key, fmt.Sprintf("the key is repeated: it is also on line %d", first), "remove one of the two")
			e.path = e.path[:len(e.path)-1]
		case key.Tag == "!!merge":
			seen[key.Value] = key.Line
			if merged = []*yaml.Node{value}; value.Kind == yaml.SequenceNode {
				merged = value.Content
			}
		default:
			seen[key.Value] = key.Line
			own = append(own, key, value)
		}
	}
	n.Content = own
	for _, from := range merged {
		e.merge(n, from, seen)
	}
}

func (e *expander) merge(into, from *yaml.Node, seen map[string]int) {
	if from.Kind != yaml.MappingNode {
		e.fault(into, "<< merges "+shape(from), "give it a map, or a list of maps")
		return
	}
	for i := 0; i < len(from.Content); i += 2 {
		key := from.Content[i]
		if _, has := seen[key.Value]; !has {
			seen[key.Value] = key.Line
			into.Content = append(into.Content, key, from.Content[i+1])
		}
	}
}

func (e *expander) spend(n *yaml.Node, values, bytes int) {
	e.values += values
	e.bytes += bytes
	if e.values > MaxValues || e.bytes > MaxExpandedSize {
		e.stop(n, fmt.Sprintf("with its aliases expanded the file passes the limit of %d keys and values, or of %d MiB",
			MaxValues, MaxExpandedSize>>20), "use fewer aliases, or split the file")
	}
}

// stop reports a fault after which the rest of the file is not read.
func (e *expander) stop(n *yaml.Node, cause, fix string) {
	if !e.exhausted {
		e.exhausted = true
		e.faults++
		e.report.Error(Place{File: e.file, Line: n.Line}, cause, fix)
	}
}

func (e *expander) fault(n *yaml.Node, cause, fix string) {
	if e.faults++; e.faults > maxProblems+1 {
		return
	}
	var field strings.Builder
	for _, s := range e.path {
		if s.key == nil {
			field.WriteString("[" + strconv.Itoa(s.index) + "]")
			continue
		}
		field.WriteString("." + fieldName(s.key.Value))
		// What looks like a key below these may be a piece of a secret, such as {a,a}.
		if s.key.Value == "data" || s.key.Value == "stringData" {
			break
		}
	}
	e.report.Error(Place{File: e.file, Line: n.Line, Field: strings.TrimPrefix(field.String(), ".")}, cause, fix)
}
