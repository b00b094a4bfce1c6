// Package yamldoc reads users' YAML within limits, and reports each problem with its file, line, field and fix.
package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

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
	// Label, if set, starts the path of each field. It tells apart the documents that one template gives.
	Label string
	// These four are empty where the document lacks them.
	APIVersion, Kind, Name, Namespace string
	// Root is a mapping with no alias, merge key or repeated key left in it.
	Root *yaml.Node
}

// Top returns the document's top level, from which every field is reached.
func (d Document) Top() Field {
	return Field{Place: Place{File: d.File, Line: d.Line, Field: d.Label}, node: d.Root}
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

// maxSearchedSize bounds the files in which faultLine searches, since it parses them many times.
const maxSearchedSize = 128 << 10

var (
	parserMessage  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	conflictMarker = regexp.MustCompile(`(?m)^<<<<<<< `)
)

// syntaxProblem explains an error of the YAML parser. Of the parser's messages only the one
// about anchors quotes the file, and a password that starts with * would be quoted there.
func syntaxProblem(file string, text []byte, err error) contract.Problem {
	if at := conflictMarker.FindIndex(text); at != nil {
		line := 1 + bytes.Count(text[:at[0]], []byte("\n"))
		return Place{File: file, Line: line}.Problem("the file holds the markers of a merge conflict", "finish the merge")
	}
	parts := parserMessage.FindStringSubmatch(err.Error())
	message := parts[2]
	p := contract.Problem{File: file, Cause: "not valid YAML: " + message, Fix: "check the indentation, quotes and brackets here"}
	p.Line, _ = strconv.Atoi(parts[1])
	if strings.Contains(message, "exceeded max depth") {
		p.Line, p.Cause, p.Fix = max(p.Line, 1), tooDeep, "flatten it"
		return p
	}
	if len(text) <= maxSearchedSize {
		p.Line = faultLine(text, err)
	}
	switch {
	case strings.Contains(message, "unknown anchor"):
		p.Cause, p.Fix = "not valid YAML: an alias names no earlier anchor", "define the anchor first, or quote a value that starts with *"
	case strings.HasPrefix(strings.TrimLeft(lineOf(text, p.Line), " "), "\t"):
		p.Cause, p.Fix = "not valid YAML: the line is indented with a tab", "indent with spaces"
	case strings.HasPrefix(lineOf(text, p.Line), "```"):
		p.Cause, p.Fix = "not valid YAML: the line is a Markdown code fence", "remove it"
	// A key with no real space after it is text, and the parser stumbles on the next line.
	case strings.Contains(lineOf(text, p.Line-1)+lineOf(text, p.Line), "\u00a0"):
		p.Cause, p.Fix = "not valid YAML: this line or the one before has a no-break space", "replace it by an ordinary space"
	}
	return p
}

var tooDeep = fmt.Sprintf("the nesting is deeper than the limit of %d levels", MaxDepth)

// faultLine returns the first line by which the text gives the error. The parser itself names
// the line where the enclosing block began, which can be hundreds of lines earlier.
func faultLine(text []byte, fault error) int {
	var ends []int
	end := 0
	for line := range bytes.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	return 1 + sort.Search(len(ends)-1, func(i int) bool {
		decoder := yaml.NewDecoder(bytes.NewReader(text[:ends[i]]))
		for {
			if _, err := nextDocument(decoder); err != nil {
				return err.Error() == fault.Error()
			}
		}
	})
}

func lineOf(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return string(line)
		}
	}
	return ""
}
