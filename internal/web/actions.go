package web

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

// action is a command that a page offers. Its form posts to a route of the API, which has the last word.
type action struct {
	// Key tells it from the other actions of its page.
	Key, Label string
	// Effect says what it does, and About to what.
	Effect string
	About  []string
	// On is the unit that it acts on. For a rollout or a freeze it has only a kind and a name.
	On   contract.Summary
	Role contract.Role
	// Page is where it is offered. Form is its own page, and Then the one that shows its result, if those are others.
	Page, Form, Then string
	// Route is below /api/v1. Payload is the JSON to which the form adds its Inputs.
	Route, Payload string
	Inputs         []input
	// Confirm is what must be typed, if anything.
	Confirm string
	// Final is true if it cannot be undone, though it needs no name typed.
	Final bool
	// NeedsReason is true if it needs one from anybody. A destructive one needs it only from those who have signed in.
	NeedsReason bool
	// Line does the same in a shell. Advised is true if it may be what moves its subject on.
	Line    string
	Advised bool
}

// input is a field of a form.
type input struct {
	Name, Label, Hint string
	// Value makes it a checkbox. That is ticked at first if it adds to a List.
	Value string
	List  bool
}

// mayAct is the one place that decides whether a caller is offered an action.
func mayAct(ctx context.Context, a action) bool {
	reach := auth.ReachOf(ctx, a.Role)
	if isUnit := a.On.Kind.Workflow() != ""; isUnit {
		return reach.Has(a.On)
	}
	// Only the API knows which sites a rollout or a freeze has.
	return reach.Anywhere()
}

// offers are the actions that apply to a page's subject now.
type offers struct {
	// Buttons are those that the caller may take, and Lines the advised ones as commands.
	Buttons []action
	Lines   []string
}

func offersOf(ctx context.Context, actions []action) (o offers) {
	for _, a := range actions {
		if a.Label != "" && mayAct(ctx, a) {
			o.Buttons = append(o.Buttons, a)
		}
		if a.Advised {
			o.Lines = append(o.Lines, a.Line)
		}
	}
	return o
}

// URL is that of the action's form.
func (a action) URL() string { return cmp.Or(a.Form, a.Page+"?do="+url.QueryEscape(a.Key)) }

func (a action) advised(is bool) action { a.Advised = is; return a }

func (a action) about(lines ...string) action { a.About = lines; return a }

func payload[T any](value T) string {
	text, _ := json.Marshal(value) // The contract's payloads can all be encoded.
	return string(text)
}

// form is an action as one caller is asked to confirm it.
type form struct {
	action
	ReasonRequired bool
}

// formOf returns the form of the action with a key, or else the page that says why there is none.
func formOf(ctx context.Context, actions []action, key, subject string) (form, *page) {
	i := slices.IndexFunc(actions, func(a action) bool { return a.Key == key && a.Label != "" })
	if i < 0 {
		cause := fmt.Sprintf("As %s stands now, %.60q does not apply to it.", subject, key)
		return form{}, new(failure(http.StatusConflict, "Nothing to confirm", cause, "It may have been done already."))
	}
	a, caller := actions[i], auth.CallerOf(ctx)
	if !mayAct(ctx, a) {
		cause := fmt.Sprintf("You are signed in with %s, and this needs the role %s.", auth.RolesOf(caller), a.Role)
		return form{}, new(failure(http.StatusForbidden, "Not allowed", cause, "Ask for it, or sign in with another token."))
	}
	return form{a, a.NeedsReason || a.Confirm != "" && caller.Name != ""}, nil
}

// asked returns the key of the action whose form a request is for, or "".
func asked(r *http.Request) string { return r.URL.Query().Get("do") }

func actionPage(r *http.Request, section, subject string, actions []action) page {
	f, refusal := formOf(r.Context(), actions, asked(r), subject)
	if refusal != nil {
		return *refusal
	} else if f.Form != "" {
		return noSuchPage(r)
	}
	shown := show("action", section, f.Label+": "+subject, struct {
		Subject string
		Form    form
	}{subject, f})
	shown.Still = true
	return shown
}
