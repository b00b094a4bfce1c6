package flow

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
)

// Attributes are a workflow's search attributes.
type Attributes struct {
	Kind                      contract.Kind
	Phase, Repo, Hub, Version string
	Stalled                   bool
}

// Index sets the search attributes that have changed.
func Index(ctx workflow.Context, a Attributes) error {
	current := workflow.GetTypedSearchAttributes(ctx)
	var updates []temporal.SearchAttributeUpdate
	keyword := func(name, value string) {
		key := temporal.NewSearchAttributeKeyKeyword(name)
		switch was, _ := current.GetKeyword(key); value {
		case was:
		case "":
			updates = append(updates, key.ValueUnset())
		default:
			updates = append(updates, key.ValueSet(value))
		}
	}
	keyword(contract.AttrKind, string(a.Kind))
	keyword(contract.AttrPhase, a.Phase)
	keyword(contract.AttrRepo, a.Repo)
	keyword(contract.AttrHub, a.Hub)
	keyword(contract.AttrVersion, a.Version)
	key := temporal.NewSearchAttributeKeyBool(contract.AttrStalled)
	if stalled, set := current.GetBool(key); !set || stalled != a.Stalled {
		updates = append(updates, key.ValueSet(a.Stalled))
	}
	if len(updates) == 0 {
		return nil
	}
	return workflow.UpsertTypedSearchAttributes(ctx, updates...)
}

// Details is a workflow's page in the Temporal UI, as Markdown.
type Details struct{ text strings.Builder }

// Add starts a paragraph if the condition holds.
func (d *Details) Add(condition bool, format string, args ...any) {
	if condition {
		d.Line("\n"+format, args...)
	}
}

// Line adds a line. Its arguments stay text, and times are written in UTC.
func (d *Details) Line(format string, args ...any) {
	for i, arg := range args {
		if t, ok := arg.(time.Time); ok {
			args[i] = TimeText(t)
		} else {
			args[i] = Markdown(fmt.Sprint(arg))
		}
	}
	d.text.WriteString("\n" + fmt.Sprintf(format, args...))
}

func (d *Details) String() string { return strings.TrimSpace(d.text.String()) }

// TimeText is a time as people are shown it.
func TimeText(t time.Time) string { return t.UTC().Format("2 Jan 2006 15:04:05 UTC") }

// pasteable matches a command in backticks, or a payload. It takes in nothing that could end a code span or a table's cell.
var pasteable = regexp.MustCompile("`[^`|\\\\[:cntrl:]]+`|" + `\{"[^{}\x60|\\[:cntrl:]]*\}`)

// Markdown escapes users' text for the Temporal UI. What is there to be pasted becomes code, since the UI
// gives all other text curly quotes and long dashes.
func Markdown(text string) string {
	var b strings.Builder
	done := 0
	for _, at := range pasteable.FindAllStringIndex(text, -1) { //workflowcheck:ignore matching is deterministic
		// Two spans with nothing between them would run into one.
		if done == 0 || at[0] > done {
			b.WriteString(escaped(text[done:at[0]]) + "`" + strings.Trim(text[at[0]:at[1]], "`") + "`")
			done = at[1]
		}
	}
	return b.String() + escaped(text[done:])
}

func escaped(text string) string {
	var b strings.Builder
	for i, r := range text {
		switch {
		case r < ' ':
			r = ' '
		case r == '@':
			// The UI that is built in would show the backslash.
			b.WriteString("&#64;")
			continue
		case strings.ContainsRune("\\`*_[]<>#|~&!:$", r), r == '-' && i > 0 && text[i-1] == '-':
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// summaryLine keeps within the 200 bytes that Temporal asks of a summary.
func summaryLine(text string) string {
	const longest = 180
	if text = escaped(text); len(text) > longest {
		return strings.TrimRight(strings.ToValidUTF8(text[:longest], ""), `\`) + "…"
	}
	return text
}

// Flag is the value of a parameter that is only set or not.
func Flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

// Params makes a reason's parameters from names and values in turn, and leaves out those that are empty.
func Params(pairs ...string) contract.Params {
	params := contract.Params{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			params[pairs[i]] = pairs[i+1]
		}
	}
	return params
}

// WithError returns the parameters with the failure of a step that is being tried again, if there is one.
func WithError(params contract.Params, cause string) contract.Params {
	return With(params, "error", cause)
}

// With returns the parameters with one more, unless that is empty.
func With(params contract.Params, name, value string) contract.Params {
	if value == "" {
		return params
	}
	with := contract.Params{name: value}
	maps.Copy(with, params) //workflowcheck:ignore the order of copying does not matter
	return with
}
