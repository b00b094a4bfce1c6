// Package yamldoc reads users' YAML within limits, and reports each problem with its file, line, field and fix.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
)

// The limits on what users' files may hold. Each is far above real use, and low enough that
// a file beyond it is refused before it costs much time or memory.
const (
	// MaxFileSize is the most bytes in one file.
	MaxFileSize = 8 << 20
	// MaxDocuments is the most YAML documents in one file, empty ones included.
	MaxDocuments = 10_000
	// MaxDepth is the deepest nesting of maps and lists.
	MaxDepth = 100
	// MaxValues is the most keys and values in one file, with every alias expanded.
	MaxValues = 1_000_000
	// MaxExpandedSize is the most bytes of text in one file, with every alias expanded.
	MaxExpandedSize = 32 << 20
)

// Document is one YAML document of a user's file. It is read-only, and safe to share.
type Document struct {
	File string
	Line int
	// These four are empty where the document lacks them.
	APIVersion, Kind, Name, Namespace string
	// Root is a mapping with no alias, merge key or repeated key left in it.
	Root *yaml.Node
}

// Top returns the document's top level, from which every field is reached.
func (d Document) Top() Field {
	return Field{Place: Place{File: d.File, Line: d.Line}, node: d.Root}
}

// Parse reads a user's YAML file, and drops its empty documents. Any problem is an error, and
// means that some documents are missing from the result. No problem quotes a value.
func Parse(file string, data []byte) ([]Document, []contract.Problem) {
	var (
		docs   []Document
		report Report
	)
	_, roots := read(file, data, &report)
	for _, root := range roots {
		if top := (Field{Place{File: file, Line: root.Line}, root}); top.IsMap() {
			docs = append(docs, top.Document())
		} else {
			report.Error(top.Place, "the document is "+shape(root)+", not a map", `write it as "key: value" lines`)
		}
	}
	return docs, report.Problems()
}

// CheckedText returns the Text of a YAML file that is valid and within the limits, for a library
// to read. Unlike Parse it takes documents of any shape.
func CheckedText(file string, data []byte) ([]byte, []contract.Problem) {
	var report Report
	if text, _ := read(file, data, &report); !report.Failed() {
		return text, nil
	}
	return nil, report.Problems()
}

// read returns a file's text, and the top node of each document that is valid and not empty.
func read(file string, data []byte, report *Report) ([]byte, []*yaml.Node) {
	const split = "split it into several files"
	text, problems := Text(file, data)
	if report.Add(problems...); estimateValues(text) > MaxValues {
		report.Error(Place{File: file}, fmt.Sprintf("the file holds more than the limit of %d keys and values", MaxValues), split)
		return nil, nil
	}
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	expander := &expander{file: file, report: report, anchors: map[*yaml.Node]*extent{}}
	for count := 1; !expander.exhausted; count++ {
		root, err := nextDocument(decoder)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			report.Add(syntaxProblem(file, text, err))
			break
		}
		if count > MaxDocuments {
			cause := fmt.Sprintf("the file holds more than the limit of %d documents", MaxDocuments)
			report.Error(Place{File: file, Line: root.Line}, cause, split)
			return nil, nil
		}
		faults := expander.faults
		if root, _ = expander.expand(root); expander.faults == faults && !isNull(root) {
			roots = append(roots, root)
		}
	}
	return text, roots
}

// nextDocument returns the next document's top node, or io.EOF.
func nextDocument(decoder *yaml.Decoder) (*yaml.Node, error) {
	var doc yaml.Node
	if err := decoder.Decode(&doc); err != nil {
		return nil, err
	}
	return doc.Content[0], nil
}

// Document returns the document that a map would be by itself.
func (f Field) Document() Document {
	return Document{
		File: f.File, Line: f.node.Line, Root: f.node,
		APIVersion: f.Get("apiVersion").Text(),
		Kind:       f.Get("kind").Text(),
		Name:       f.Get("metadata", "name").Text(),
		Namespace:  f.Get("metadata", "namespace").Text(),
	}
}

// estimateValues counts the nodes that the parser may build, from punctuation alone. A node
// takes some 200 bytes and can be written in one, so the file's size does not bound memory.
func estimateValues(text []byte) int {
	count := 0
	for i, c := range text {
		spaced := i+1 == len(text) || text[i+1] <= ' '
		switch {
		case c == ',', c == '{', spaced && (c == ':' || c == '?'):
			count += 2
		case c == '[', spaced && c == '-':
			count++
		}
	}
	return count
}
