package flow

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// approvalRules are a worker's settings. They can differ when a history is replayed, so only a
// validator or a side effect may read them.
type approvalRules struct {
	// verify is nil on a worker that has no key.
	verify   func(token string, terms auth.Terms, now time.Time) (wire.Grant, error)
	required bool
}

type rulesKey struct{}

// rulesOf needs the context of the workflow itself. The SDK gives an update's handler another.
func rulesOf(ctx workflow.Context) approvalRules {
	rules, _ := ctx.Value(rulesKey{}).(approvalRules)
	return rules
}

// ApprovalsRequired is for a side effect, since it is the worker's setting.
func ApprovalsRequired(ctx workflow.Context) bool { return rulesOf(ctx).required }

// Approvals returns the interceptor that gives each workflow the worker's rules.
func Approvals(keys auth.Keys, required bool) (interceptor.WorkerInterceptor, error) {
	rules := approvalRules{required: required}
	if len(keys) > 0 {
		rules.verify = keys.Verify
	} else if required {
		return nil, errors.New("approvals are required, and there is no key to check them with")
	}
	return &giving{key: rulesKey{}, value: rules}, keys.Check()
}

// splitApproval takes the approval out of a payload, so that every command can carry one and no
// state keeps it. What is not an object with such a text is left for the command to refuse.
func splitApproval(data []byte) (rest []byte, token string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil || json.Unmarshal(fields[auth.ApprovalField], &token) != nil {
		return data, ""
	}
	delete(fields, auth.ApprovalField)
	rest, _ = json.Marshal(fields) // What was just decoded always encodes.
	return rest, token
}

func termsOf[T any](ctx workflow.Context, name string, payload T) auth.Terms {
	return auth.TermsFor(workflow.GetInfo(ctx).WorkflowExecution.ID, name, payload) //workflowcheck:ignore it sorts the keys
}

// judge returns an empty grant for a command that may go ahead with nothing to vouch for it.
func (r approvalRules) judge(ctx workflow.Context, token string, terms auth.Terms) (wire.Grant, error) {
	switch {
	case token == "" && r.required && contract.Destructive(terms.Command):
		return wire.Grant{}, fmt.Errorf("%s needs an approval from the API; "+
			"use the ztpflow command, or send the payload that `ztpflow approve %[1]s %s` prints", terms.Command, terms.Workflow)
	case token == "" || r.verify == nil:
		return wire.Grant{}, nil
	}
	grant, err := r.verify(token, terms, workflow.Now(ctx))
	if err == nil && slices.ContainsFunc(spentApprovals(ctx), func(spent wire.Grant) bool { return spent.ID == grant.ID }) {
		err = errors.New("the approval has been used; get a new one")
	}
	return grant, err
}

func verdictOf(grant wire.Grant, refusal error) wire.Verdict {
	if refusal != nil {
		return wire.Verdict{Refusal: contract.Clip(refusal.Error())}
	}
	return wire.Verdict{Grant: grant}
}

// spend keeps the approval of a destructive command from being used again. A memo goes along to the next run.
func spend(ctx workflow.Context, command string, grant wire.Grant) error {
	if grant.ID == "" || !contract.Destructive(command) {
		return nil
	}
	spent := append(spentApprovals(ctx), wire.Grant{ID: grant.ID, Expires: grant.Expires})
	return workflow.UpsertMemo(ctx, map[string]any{wire.MemoSpentApprovals: spent})
}

func spentApprovals(ctx workflow.Context) []wire.Grant {
	spent := Memo[[]wire.Grant](ctx, wire.MemoSpentApprovals)
	return slices.DeleteFunc(spent, func(g wire.Grant) bool { return g.Expires.Before(workflow.Now(ctx)) })
}

// Memo returns a field of the run's memo, which is zero if there is none.
func Memo[T any](ctx workflow.Context, field string) (value T) {
	_ = converter.GetDefaultDataConverter().FromPayload(workflow.GetInfo(ctx).Memo.GetFields()[field], &value)
	return value
}

// Sender is who sent a command, and how.
type Sender struct {
	Name string
	// SelfDeclared is true if no approval vouches for the name.
	SelfDeclared bool
	Via          string
}

func senderOf(declared string, grant wire.Grant, via string) Sender {
	if grant.By != "" {
		return Sender{Name: grant.By, Via: via}
	}
	return Sender{Name: declared, SelfDeclared: true, Via: via}
}

// Marked returns the name for a status that has no field for SelfDeclared.
func (s Sender) Marked() string {
	// This leaves room for the mark.
	const longest = 500
	if !s.SelfDeclared || s.Name == "" {
		return s.Name
	}
	return strings.ToValidUTF8(s.Name[:min(len(s.Name), longest)], "") + contract.SelfDeclaredMark
}

// Starter returns who started the workflow with the given input. If the approval does not hold, it says why too.
func Starter[T any](ctx workflow.Context, input T, declared, token string) (Sender, error) {
	var verdict wire.Verdict
	var err error
	if token != "" {
		verdict, err = Once(ctx, "Check the approval", func() wire.Verdict {
			return verdictOf(rulesOf(ctx).judge(ctx, token, termsOf(ctx, workflow.GetInfo(ctx).WorkflowType.Name, input)))
		})
	}
	if verdict.Refusal != "" {
		err = errors.New(verdict.Refusal)
	}
	return senderOf(declared, verdict.Grant, ""), err
}
