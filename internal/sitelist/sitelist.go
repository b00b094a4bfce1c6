// Package sitelist reads a list of sites' names, as it is typed or as a spreadsheet saves it.
package sitelist

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Max is how many sites one person can review.
const Max = 1000

// heading finds the row that names the column of the sites, with the separator beside that name.
var heading = regexp.MustCompile(`(?im)(?:^|([,;\t]))[ "]*(?:name|site|cluster)[ "]*(?:([,;\t])|$)`)

// Parse takes a name on each line, or a table with a column "name", "site" or "cluster". What is above that heading is passed over.
func Parse(file string, data []byte) (names []string, problems []contract.Problem) {
	text, problems := yamldoc.Text(file, data)
	if len(problems) > 0 {
		return nil, problems
	}
	column, skipped, separator := -1, 0, ','
	if at := heading.FindSubmatchIndex(text); at != nil {
		if i := max(at[2], at[4]); i >= 0 {
			separator = rune(text[i])
		}
		start := bytes.LastIndexByte(text[:at[0]], '\n') + 1
		column = bytes.Count(text[start:max(at[3], start)], []byte{byte(separator)})
		// A bare name above it shows that this is no heading.
		if first := firstName(text[:start]); first != "" {
			cause := yamldoc.Quote(first) + " stands above the heading"
			line := bytes.Count(text[:start], []byte("\n")) + 1
			return nil, []contract.Problem{{File: file, Line: line, Cause: cause, Fix: "move it below"}}
		}
		skipped = bytes.Count(text[:start], []byte("\n")) + 1
		_, text, _ = bytes.Cut(text[start:], []byte("\n"))
	}
	rows := csv.NewReader(bytes.NewReader(text))
	rows.Comma, rows.Comment, rows.FieldsPerRecord = separator, '#', -1
	for len(problems) < contract.MaxListed && len(names) <= Max {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, []contract.Problem{{File: file, Line: skipped + broken.Line, Cause: broken.Err.Error(), Fix: "check the quotes"}}
		}
		line, _ := rows.FieldPos(0)
		if name, fault := nameIn(row, column); fault != "" {
			fix := `write one site on each line, or head its column "name"`
			problems = append(problems, contract.Problem{File: file, Line: skipped + line, Cause: fault, Fix: fix})
		} else if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	switch {
	case len(names) > Max:
		problems = append(problems, contract.Problem{File: file, Cause: fmt.Sprintf("it lists more than %d sites", Max), Fix: "split it"})
	case len(names) == 0 && len(problems) == 0:
		problems = append(problems, contract.Problem{File: file, Cause: "it lists no site", Fix: "write one on each line"})
	}
	return names, problems
}

func isName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }

func firstName(text []byte) string {
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); isName(line) {
			return line
		}
	}
	return ""
}

// nameIn returns neither a name nor a fault for an empty row. With no heading the column is -1.
func nameIn(row []string, column int) (name, fault string) {
	filled := func(cell string) bool { return strings.Trim(cell, " \t;") != "" }
	if row[0], _, _ = strings.Cut(row[0], "#"); !slices.ContainsFunc(row, filled) {
		return "", ""
	}
	if column < 0 && slices.ContainsFunc(row[1:], filled) || column >= len(row) {
		return "", "the columns do not show which is the site"
	}
	// An apostrophe keeps a name such as 007 text.
	if name = strings.TrimPrefix(strings.Trim(row[max(column, 0)], " \t;\u00a0"), "'"); !isName(name) {
		return "", yamldoc.Quote(name) + " is not a site's name"
	}
	return name, ""
}
