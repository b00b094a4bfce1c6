package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

const (
	// memoSpent lists the approvals of destructive commands that were used and have yet to expire.
	// A memo goes along to the next run.
	memoSpent = "spentApprovals"
	// maxDeclaredName leaves room for the mark behind it.
	maxDeclaredName = 500
)

// approvalRules are a worker's settings. They can differ when a history is replayed, so only a
// validator or a side effect may read them.
type approvalRules struct {
	// verify is nil on a worker that has no key.
	verify   func(token string, terms auth.Terms, now time.Time) (auth.Grant, error)
	required bool
}

type rulesKey struct{}

// rulesOf needs the context of the workflow itself. The SDK gives an update's handler another.
func rulesOf(ctx workflow.Context) approvalRules {
	rules, _ := ctx.Value(rulesKey{}).(approvalRules)
	return rules
}

// Approvals gives a worker's workflows the keys that approvals are checked with. If they are
// required, no destructive command is taken without one.
func Approvals(keys []string, required bool) (interceptor.WorkerInterceptor, error) {
	rules := approvalRules{required: required}
	if len(keys) > 0 {
		rules.verify = auth.Keys(keys).Verify
	} else if required {
		return nil, errors.New("approvals are required, and there is no key to check them with")
	}
	return &approvalInterceptor{rules: rules}, auth.Keys(keys).Check()
}

type approvalInterceptor struct {
	interceptor.WorkerInterceptorBase
	rules approvalRules
}

func (a *approvalInterceptor) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &approvalInbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, a.rules}
}

type approvalInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	rules approvalRules
}

func (a *approvalInbound) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	if a.rules.required && startsWithForeignState(workflow.GetInfo(ctx), in) {
		return nil, temporal.NewNonRetryableApplicationError("a unit's workflow takes no input; `ztpflow sync` starts it again", contract.ErrorRefused, nil)
	}
	return a.Next.ExecuteWorkflow(workflow.WithValue(ctx, rulesKey{}, a.rules), in)
}

// startsWithForeignState spots a unit that was started by hand with a state, which could hold a
// confirmation. A retry or a schedule hands the same input to a run that looks continued.
func startsWithForeignState(info *workflow.Info, in *interceptor.ExecuteWorkflowInput) bool {
	if len(in.Args) == 0 {
		return false
	}
	state, _ := in.Args[0].(*UnitState)
	return state != nil && (info.ContinuedExecutionRunID == "" || info.Attempt > 1 || info.CronSchedule != "")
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

// credentials are what a command offers as proof of who asks.
type credentials struct {
	rules       approvalRules
	token       string
	terms       auth.Terms
	destructive bool
	// resets is set for a command that a reset must not repeat.
	resets *resets
}

// credentialsOf learns what a destructive command would hit from the unit's reply, which is its status.
func credentialsOf[T, Reply any](ctx workflow.Context, rules approvalRules, name string, payload T, token string, reply func() Reply) credentials {
	if request, ofUnit := any(payload).(contract.Command); ofUnit && contract.Destructive(name) {
		status, _ := any(reply()).(contract.Status)
		return credentials{rules, token, auth.TermsForDestructive(status, name, request), true, nil} //workflowcheck:ignore it sorts the keys
	}
	return credentials{rules, token, auth.TermsFor(workflow.GetInfo(ctx).WorkflowExecution.ID, name, payload), false, nil} //workflowcheck:ignore it sorts the keys
}

// judge returns an empty grant for a command that may go ahead with nothing to vouch for it.
func (c credentials) judge(ctx workflow.Context) (auth.Grant, error) {
	switch {
	case c.token == "" && c.destructive && c.rules.required:
		return auth.Grant{}, fmt.Errorf("%s needs an approval from the API; use the ztpflow command, or send the payload that `ztpflow approve %[1]s %s` prints", c.terms.Command, c.terms.Workflow)
	case c.token == "" || c.rules.verify == nil:
		return auth.Grant{}, nil
	}
	grant, err := c.rules.verify(c.token, c.terms, workflow.Now(ctx))
	if err == nil && slices.ContainsFunc(spentApprovals(ctx), func(spent auth.Grant) bool { return spent.ID == grant.ID }) {
		err = errors.New("the approval has been used; get a new one")
	}
	return grant, err
}

// redeem is judge for a command that is being carried out. History keeps the verdict, and never the key.
func (c credentials) redeem(ctx workflow.Context) (by string, err error) {
	if c.token == "" && c.resets == nil {
		return "", nil
	}
	type verdict struct {
		Grant   auth.Grant `json:"grant,omitzero"`
		Refusal string     `json:"refusal,omitempty"`
		// Reset is the id of the run, if a reset may have brought the command.
		Reset string `json:"reset,omitempty"`
	}
	v, err := once(ctx, "Check the approval", func() verdict {
		if c.resets != nil && c.resets.suspect(ctx) != "" {
			return verdict{Reset: c.resets.suspect(ctx)}
		}
		grant, err := c.judge(ctx)
		if err != nil {
			return verdict{Refusal: err.Error()}
		}
		return verdict{Grant: grant}
	})
	switch {
	case err != nil:
		return "", err
	case v.Reset != "":
		c.resets.notice(ctx, v.Reset)
		return "", errReset
	case v.Refusal != "":
		return "", errors.New(v.Refusal)
	case c.destructive && v.Grant.ID != "":
		spent := append(spentApprovals(ctx), auth.Grant{ID: v.Grant.ID, Expires: v.Grant.Expires})
		return v.Grant.By, workflow.UpsertMemo(ctx, map[string]any{memoSpent: spent})
	default:
		return v.Grant.By, nil
	}
}

func spentApprovals(ctx workflow.Context) (spent []auth.Grant) {
	// With no such memo, none is spent.
	_ = converter.GetDefaultDataConverter().FromPayload(workflow.GetInfo(ctx).Memo.GetFields()[memoSpent], &spent)
	return slices.DeleteFunc(spent, func(g auth.Grant) bool { return g.Expires.Before(workflow.Now(ctx)) })
}

// once records what decide returns, and gives the same on every replay.
func once[T any](ctx workflow.Context, summary string, decide func() T) (result T, err error) {
	err = workflow.SideEffectWithOptions(ctx, workflow.SideEffectOptions{Summary: summary}, func(workflow.Context) any { return decide() }).Get(&result)
	return result, err
}

// attribute puts the name that the API vouched for into a payload, or marks the name that is there.
func attribute[T any](payload *T, vouched string) {
	var by *string
	switch p := any(payload).(type) {
	case *contract.Command:
		if p.SelfDeclared = vouched == ""; !p.SelfDeclared {
			p.By = vouched
		}
		return
	case *contract.UpgradeRequest:
		by = &p.By
	case *contract.UpgradeCommand:
		by = &p.By
	case *contract.RolloutCommand:
		by = &p.By
	case *contract.RolloutRequest:
		by = &p.By
	default:
		return
	}
	if vouched != "" {
		*by = vouched
	} else if *by != "" {
		*by = strings.ToValidUTF8((*by)[:min(len(*by), maxDeclaredName)], "") + contract.SelfDeclaredMark
	}
}

// noteStarter records who started a rollout.
func (r *roller) noteStarter(ctx workflow.Context, token string) error {
	request := r.request
	by, err := credentialsOf(ctx, rulesOf(ctx), contract.WorkflowRollout, request, token, r.status).redeem(ctx)
	attribute(&request, by)
	r.Status.By = request.By
	return err
}

// withoutUnapprovedTrailer drops a revision's trailer where approvals are required, since anyone can
// type a revision signal, and in a run that has been reset.
func (u *unit) withoutUnapprovedTrailer(ctx workflow.Context, r contract.Revision) contract.Revision {
	if r.Trailer == nil {
		return r
	}
	void, err := once(ctx, "Check whether a trailer counts", func() bool { return rulesOf(ctx).required || wasReset(ctx) })
	if void || err != nil {
		why := auth.NoTrailers
		if !rulesOf(ctx).required {
			why = "the workflow has been reset; confirm it with `ztpflow site deprovision`"
		}
		u.refuse(contract.CommandDeprovision, fmt.Errorf("the trailer of commit %.10s does not count: %s", r.Trailer.Commit, why))
		r.Trailer = nil
	}
	return r
}
