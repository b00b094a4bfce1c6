package yamldoc

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Field is a value of a document, with the place where it was written. A field that the
// document lacks is not Given, and has the line of the nearest field around it.
type Field struct {
	Place
	node *yaml.Node
}

// Given tells whether the field is there and is not null.
func (f Field) Given() bool { return f.node != nil && !isNull(f.node) }

// IsMap tells whether the field holds a map.
func (f Field) IsMap() bool { return f.node != nil && f.node.Kind == yaml.MappingNode }

// IsList tells whether the field holds a list.
func (f Field) IsList() bool { return f.node != nil && f.node.Kind == yaml.SequenceNode }

// IsListOfMaps tells whether the field holds a list with nothing but maps in it.
func (f Field) IsListOfMaps() bool {
	return f.IsList() && !slices.ContainsFunc(f.node.Content, func(n *yaml.Node) bool { return n.Kind != yaml.MappingNode })
}

// Get follows keys down from the field.
func (f Field) Get(keys ...string) Field {
	for _, key := range keys {
		var value *yaml.Node
		line := f.Line
		for i := 0; f.IsMap() && i < len(f.node.Content); i += 2 {
			if k := f.node.Content[i]; k.Value == key {
				value, line = f.node.Content[i+1], k.Line
				break
			}
		}
		f = f.child(key, line, value)
	}
	return f
}

func (f Field) child(key string, line int, value *yaml.Node) Field {
	path := fieldName(key)
	if f.Field != "" {
		path = f.Field + "." + path
	}
	return Field{Place{f.File, line, path}, value}
}

// Entries yields a map's keys and values in the order written.
func (f Field) Entries() iter.Seq2[string, Field] {
	return func(yield func(string, Field) bool) {
		for i := 0; f.IsMap() && i < len(f.node.Content); i += 2 {
			key := f.node.Content[i]
			if !yield(key.Value, f.child(key.Value, key.Line, f.node.Content[i+1])) {
				return
			}
		}
	}
}

// Items returns a list's items without the null ones, so they pair with a decoded slice.
func (f Field) Items() []Field {
	if !f.IsList() {
		return nil
	}
	items := make([]Field, 0, len(f.node.Content))
	for i, n := range f.node.Content {
		if !isNull(n) {
			items = append(items, Field{Place{f.File, n.Line, f.Field + "[" + strconv.Itoa(i) + "]"}, n})
		}
	}
	return items
}

// Each returns the field under a key of each of a list's items.
func (f Field) Each(key string) []Field {
	fields := f.Items()
	for i, item := range fields {
		fields[i] = item.Get(key)
	}
	return fields
}

// Without returns a map less one of its keys.
func (f Field) Without(key string) Field {
	if !f.IsMap() {
		return f
	}
	rest := &yaml.Node{Kind: yaml.MappingNode, Line: f.node.Line}
	for i := 0; i < len(f.node.Content); i += 2 {
		if f.node.Content[i].Value != key {
			rest.Content = append(rest.Content, f.node.Content[i:i+2]...)
		}
	}
	return Field{f.Place, rest}
}

// Text returns a scalar as it was written, so 4.10 is "4.10". Anything else gives "".
func (f Field) Text() string { return f.TextOr("") }

// TextOr is Text with a default for a field that is absent or null. An explicit "" stays.
func (f Field) TextOr(fallback string) string {
	if !f.Given() {
		return fallback
	}
	return scalarText(f.node)
}

// Value returns a fresh copy of the field in JSON's types, with whole numbers as int64. Dates,
// and numbers that JSON cannot hold, stay the strings that were written.
func (f Field) Value() any {
	if f.node == nil {
		return nil
	}
	return nodeValue(f.node)
}

func nodeValue(n *yaml.Node) any {
	switch n.Kind {
	case yaml.MappingNode:
		m := make(map[string]any, len(n.Content)/2)
		for i := 0; i < len(n.Content); i += 2 {
			m[n.Content[i].Value] = nodeValue(n.Content[i+1])
		}
		return m
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = nodeValue(item)
		}
		return list
	default:
		return scalarValue(n)
	}
}

func scalarValue(n *yaml.Node) any {
	switch n.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(n.Value, "true")
	case "!!int":
		if i, err := strconv.ParseInt(n.Value, 0, 64); err == nil {
			return i
		}
		return number(n)
	case "!!float":
		return number(n)
	default:
		return scalarText(n)
	}
}

func number(n *yaml.Node) any {
	var f float64
	switch err := n.Decode(&f); {
	case err != nil, math.IsNaN(f), math.IsInf(f, 0):
		return n.Value
	case f == math.Trunc(f) && math.Abs(f) < 1<<63:
		return int64(f)
	default:
		return f
	}
}

func scalarText(n *yaml.Node) string {
	var decoded string
	if n.Tag == "!!binary" && n.Decode(&decoded) == nil {
		return decoded
	}
	return n.Value
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Shape names what a given field holds, such as "a list", for a message that must not quote it.
func (f Field) Shape() string { return shape(f.node) }

func shape(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.ShortTag() == "!!int", n.ShortTag() == "!!float":
		return "a number"
	case n.ShortTag() == "!!bool":
		return "a boolean"
	case isNull(n):
		return "null"
	default:
		return "text"
	}
}

// Digest identifies the data of some fields. Comments, layout, anchors and the order of keys
// play no part in it.
func Digest(fields ...Field) string {
	var canonical []byte
	for _, f := range fields {
		canonical = appendCanonical(canonical, f.node)
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}

func appendCanonical(b []byte, n *yaml.Node) []byte {
	if n == nil || isNull(n) {
		return append(b, 0)
	}
	b = binary.AppendUvarint(append(b, byte(n.Kind)), uint64(len(n.Content)))
	switch n.Kind {
	case yaml.MappingNode:
		entries := slices.SortedFunc(slices.Chunk(n.Content, 2), func(x, y []*yaml.Node) int {
			return strings.Compare(x[0].Value, y[0].Value)
		})
		for _, entry := range entries {
			b = appendCanonical(appendText(b, entry[0].Value), entry[1])
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			b = appendCanonical(b, item)
		}
	default:
		b = appendText(appendText(b, n.ShortTag()), n.Value)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

// ValueOverhead is roughly the bytes that a value takes beside its text.
const ValueOverhead = 32

// Size returns roughly the bytes that the field's Value takes.
func (f Field) Size() int {
	if f.node == nil {
		return 0
	}
	size := ValueOverhead + len(f.node.Value)
	for _, child := range f.node.Content {
		size += Field{node: child}.Size()
	}
	return size
}

// Len returns the number of a list's items, null ones included, or of a map's entries.
func (f Field) Len() int {
	switch {
	case f.IsMap():
		return len(f.node.Content) / 2
	case f.IsList():
		return len(f.node.Content)
	default:
		return 0
	}
}
