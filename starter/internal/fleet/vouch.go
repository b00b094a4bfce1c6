package fleet

import (
	"context"
	"encoding/json"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

// approvalLife is long enough to paste an approval, and covers clocks that differ.
const approvalLife = 10 * time.Minute

// WithKeys returns a client that vouches for authenticated callers.
func WithKeys(c *Client, keys auth.Keys) *Client { return &Client{temporal: c.temporal, keys: keys} }

// vouchesFor returns the caller in whose name the client may issue approvals, or "".
func (c *Client) vouchesFor(ctx context.Context) string {
	if len(c.keys) == 0 {
		return ""
	}
	return auth.CallerOf(ctx).Name
}

// vouch returns an approval in the caller's name, or "" if the client vouches for nobody.
func (c *Client) vouch(ctx context.Context, terms auth.Terms) (string, error) {
	by := c.vouchesFor(ctx)
	if by == "" {
		return "", nil
	}
	return c.keys.Issue(terms, by, time.Now().Add(approvalLife))
}

// vouched returns a command's payload, with an approval if the client vouches for the caller.
func vouched[Payload any](ctx context.Context, c *Client, to contract.UnitID, name string, payload Payload) (json.RawMessage, error) {
	data, err := json.Marshal(payload)
	if err != nil || c.vouchesFor(ctx) == "" {
		return data, err
	}
	if command, ok := any(payload).(contract.Command); ok && contract.Destructive(name) {
		issued, err := c.issue(ctx, to, name, command)
		if err != nil {
			return nil, err
		}
		return json.Marshal(issued.Payload)
	}
	token, err := c.vouch(ctx, auth.TermsFor(c.workflowID(to), name, payload))
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	if fields[auth.ApprovalField], err = json.Marshal(token); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// Approve issues an approval for someone to send. Whether the unit will take the command is for the unit to say then.
func Approve(ctx context.Context, c *Client, unit contract.UnitID, name string, command contract.Command) (contract.Approval, error) {
	var none contract.Approval
	switch {
	case auth.CallerOf(ctx).Name == "":
		return none, Errorf(ErrRefused, "this server has no authentication, so it approves nothing; give it --token-file or --hub-tokens")
	case len(c.keys) == 0:
		return none, Errorf(ErrRefused, "this server has no key for approvals; give it and the workers the same ZTPFLOW_APPROVAL_KEY")
	case command.Confirm == "":
		return none, Errorf(ErrInvalid, "the confirmation is missing; put the name of the unit, or of the node to remove, in `confirm`")
	case name != contract.CommandRemoveNode && command.Confirm != unit.Name:
		return none, Errorf(ErrInvalid, "the confirmation %.60q is not this unit's name, %.60q", command.Confirm, unit.Name)
	}
	if err := checkReason(ctx, unit, name, command); err != nil {
		return none, err
	}
	command.By = ""
	targets, err := c.targets(ctx, unit, name)
	if err == nil && len(targets) > 1 {
		err = Errorf(ErrInvalid, "an approval is for one workflow, and %s is on several hubs; name one with --hub", unit.Name)
	}
	if err != nil {
		return none, err
	}
	return targets[0].issue(ctx, unit, name, command)
}

func (c *Client) issue(ctx context.Context, unit contract.UnitID, name string, command contract.Command) (contract.Approval, error) {
	status, err := c.ask(ctx, unit)
	if err != nil {
		return contract.Approval{}, err
	}
	status.UnitID = unit
	expires := time.Now().UTC().Add(approvalLife).Truncate(time.Second)
	command.Approval, err = c.keys.Issue(auth.TermsForDestructive(status, name, command), c.vouchesFor(ctx), expires)
	return contract.Approval{Workflow: c.workflowID(unit), Signal: name, Payload: command, Expires: expires}, err
}
