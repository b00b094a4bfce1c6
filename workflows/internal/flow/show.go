package flow

import (
	"fmt"
	"maps"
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

// Markdown escapes users' text for the Temporal UI, which renders summaries and details.
func Markdown(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r < ' ':
			r = ' '
		case strings.ContainsRune("\\`*_[]<>#|~&!:@", r):
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

// summaryLine keeps within the 200 bytes that Temporal asks of a summary.
func summaryLine(text string) string {
	const longest = 180
	if text = Markdown(text); len(text) > longest {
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
	if cause == "" {
		return params
	}
	with := contract.Params{"error": cause}
	maps.Copy(with, params) //workflowcheck:ignore the order of copying does not matter
	return with
}
