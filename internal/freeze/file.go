package freeze

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	group      = "ztpflow.io"
	apiVersion = group + "/v1"
	kind       = "Freeze"

	// These keep the record within what a ConfigMap and a payload hold.
	maxReason    = 500
	maxSelectors = 1500
)

// File is a Freeze in a repository. If any of the Problems is an error, it has only its name and its file.
type File struct {
	contract.Freeze
	Problems []contract.Problem
}

// Valid reports whether it has no error.
func (f File) Valid() bool { return len(contract.Errors(f.Problems)) == 0 }

// Describes reports whether a document is meant as a Freeze. That includes one with a mistake in its kind or its API,
// which as a plain object would lift the freeze.
func Describes(doc yamldoc.Document) bool {
	near := func(written, right string) bool { return yamldoc.Suggest(written, []string{right}, "") != "" }
	written, _, _ := strings.Cut(doc.APIVersion, "/")
	spec := doc.Top().Get("spec")
	if near(written, group) {
		return near(doc.Kind, kind) || spec.Get("from").Given() && spec.Get("to").Given()
	}
	return doc.Kind == kind && !strings.Contains(written, ".")
}

type document struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Metadata   yamldoc.Metadata `json:"metadata"`
	Spec       struct {
		From      string   `json:"from"`
		To        string   `json:"to"`
		Selectors []string `json:"selectors"`
		Reason    string   `json:"reason"`
	} `json:"spec"`
}

// Read reads a document that Describes a Freeze.
func Read(doc yamldoc.Document) File {
	var report yamldoc.Report
	var written document
	top := doc.Top()
	report.OneOf(top.Get("apiVersion"), apiVersion)
	report.OneOf(top.Get("kind"), kind)
	yamldoc.Decoder{Report: &report, Unknown: yamldoc.RefuseUnknown}.Decode(top, &written)
	named := contract.Freeze{Name: written.Metadata.Name, File: doc.File}
	whole := named
	// A misspelt field would otherwise be reported a second time, as missing.
	if !report.Failed() {
		if name := top.Get("metadata", "name"); report.Require(name) {
			check(&report, name, checkName(name.Text()))
		}
		readSpec(&report, top.Get("spec"), &whole)
	}
	if report.Failed() {
		return File{named, report.Problems()}
	}
	return File{whole, report.Problems()}
}

func readSpec(report *yamldoc.Report, spec yamldoc.Field, f *contract.Freeze) {
	read := func(field yamldoc.Field, parse func(string) (time.Time, error)) (at time.Time) {
		if report.Require(field) {
			var err error
			at, err = parse(field.Text())
			check(report, field, err)
		}
		return at
	}
	f.From, f.To = read(spec.Get("from"), ParseStart), read(spec.Get("to"), ParseEnd)
	if !report.Failed() && !f.To.After(f.From) {
		report.Error(spec.Get("to").Place, "the freeze ends before it begins", "make it later than spec.from")
	}
	for _, selector := range spec.Get("selectors").Items() {
		check(report, selector, checkSelector(selector.Text()))
		f.Selectors = append(f.Selectors, selector.Text())
	}
	check(report, spec.Get("selectors"), checkSize(f.Selectors))
	f.Reason = contract.ClipTo(strings.TrimSpace(spec.Get("reason").Text()), maxReason)
}

// check takes an error that says its cause and then, after a semicolon, what to do.
func check(report *yamldoc.Report, field yamldoc.Field, err error) {
	if err != nil {
		text := err.Error()
		i := strings.LastIndex(text, "; ")
		report.Error(field.Place, text[:i], text[i+len("; "):])
	}
}

// ParseStart reads a time with its zone, or a date as the beginning of that day in UTC.
func ParseStart(text string) (time.Time, error) { return parseTime(text, 0) }

// ParseEnd is ParseStart, but a date is the end of that day.
func ParseEnd(text string) (time.Time, error) { return parseTime(text, 24*time.Hour) }

func parseTime(text string, intoDay time.Duration) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(intoDay), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			return at.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is not a time with its zone; "+
		"write it like 2030-12-20T18:00:00+01:00, or 2030-12-20 for a day in UTC",
		yamldoc.Quote(text))
}

func checkName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%s is not a name; use lower-case letters, digits, '-' and '.'", yamldoc.Quote(name))
	}
	return nil
}

func checkSelector(text string) error {
	switch selector, err := labels.Parse(text); {
	case err != nil:
		return fmt.Errorf(`%s is not a selector: %s; write it as for kubectl, such as "region=north,tier in (a,b)"`,
			yamldoc.Quote(text), yamldoc.Explain(err))
	case selector.Empty():
		return errors.New("the selector is empty; to freeze every site, give no selector")
	default:
		return nil
	}
}

func checkSize(selectors []string) error {
	if len(strings.Join(selectors, `","`)) > maxSelectors {
		return fmt.Errorf("the selectors take over %d bytes; give the sites a label, or split the freeze", maxSelectors)
	}
	return nil
}
