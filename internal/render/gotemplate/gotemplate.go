// Package gotemplate runs users' Go templates within limits on steps and bytes, so a busy machine gives the same result as an idle one.
package gotemplate

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"text/template"
	"text/template/parse"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The limits on templates.
const (
	// MaxSize is the most bytes in a template.
	MaxSize = 1 << 20
	// MaxOutput is the most bytes that one run may write.
	MaxOutput = 4 << 20
	// MaxSteps bounds the actions that one run may evaluate.
	MaxSteps = 250_000
	// MaxWork bounds the bytes that one run may pass to functions and get from them.
	MaxWork = 64 << 20
)

// rootName is the name that the library puts in its messages, before the line.
const rootName = "template"

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	trees map[string]*parse.Tree
	// functions are those that the template calls.
	functions template.FuncMap
}

// Error is a fault in a template.
type Error struct {
	// Line counts from the template's first line, and is 0 if it is unknown.
	Line  int
	Cause string
}

func (e *Error) Error() string { return e.Cause }

// LineOf returns the line of the template at which an error of this package arose, or 0.
func LineOf(err error) int {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Line
	}
	return 0
}

// Parse reads a template that may call Go's own functions and the given ones.
func Parse(text string, functions template.FuncMap) (*Template, error) {
	if len(text) > MaxSize {
		return nil, &Error{Cause: fmt.Sprintf("the template is larger than the limit of %d MiB", MaxSize>>20)}
	}
	if len(blockStart.FindAllStringIndex(text, maxBlocks+1)) > maxBlocks {
		return nil, &Error{Cause: fmt.Sprintf("the template has more than the limit of %d blocks", maxBlocks)}
	}
	t := &Template{trees: map[string]*parse.Tree{}, functions: template.FuncMap{}}
	root := parse.New(rootName)
	root.Mode = parse.SkipFuncCheck
	if _, err := root.Parse(text, "", "", t.trees); err != nil {
		return nil, explain(err)
	}
	for _, name := range render.SortedKeys(t.trees) {
		m := meter{text: text, offered: functions, used: t.functions}
		if m.loop(t.trees[name].Root, callSteps); m.err != nil {
			return nil, m.err
		}
	}
	return t, nil
}

// maxBlocks bounds the depth to which the library's parser recurses.
const maxBlocks = 10_000

var blockStart = regexp.MustCompile(`\{\{-?\s*(?:if|else|range|with|block)\b`)

// Run executes the template. Work is what several runs have used of MaxSteps and MaxWork.
func (t *Template) Run(data any, work *Work) ([]byte, error) {
	functions := template.FuncMap{stepFunction: work.step, printFunction: work.print}
	for name, function := range t.functions {
		functions[name] = work.metered(name, function)
	}
	root := template.New(rootName).Funcs(functions)
	for name, tree := range t.trees {
		if _, err := root.AddParseTree(name, tree); err != nil {
			return nil, explain(err)
		}
	}
	var out limitedBuffer
	if err := root.Execute(&out, data); err != nil {
		return nil, explain(err)
	}
	return slices.Clip(out), nil
}

type limitedBuffer []byte

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(*b)+len(p) > MaxOutput {
		return 0, errOutput
	}
	*b = append(*b, p...)
	return len(p), nil
}

var libraryMessage = regexp.MustCompile(`^template: ` + rootName + `:(\d+)(?::\d+)?: (?:executing "[^"]*" )?(.*)$`)

func explain(err error) error {
	e := &Error{Cause: yamldoc.Explain(err)}
	if parts := libraryMessage.FindStringSubmatch(e.Cause); parts != nil {
		e.Line, _ = strconv.Atoi(parts[1])
		e.Cause = parts[2]
	}
	for _, limit := range []error{errSteps, errWork, errOutput, errDepth} {
		if errors.Is(err, limit) {
			e.Cause = limit.Error()
		}
	}
	return e
}
