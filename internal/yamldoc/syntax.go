package yamldoc

import (
	"bytes"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
)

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
