package flow

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Command is something that a person asks of a workflow, by signal or by update.
type Command[T any] struct {
	Name, Description string
	// Example is a payload that works, if the command needs one. Varies is set instead if only the workflow's details can give one.
	Example string
	Varies  bool
	// Check, if set, says why the command is refused. It changes nothing.
	Check func(T) error
	// CheckSender, if set, says why the command is refused from that sender.
	CheckSender func(Sender) error
	// Forced, if set, reports whether this payload needs an approval where destructive commands do.
	Forced func(T) bool
	// Record notes the command, for the main loop to act on.
	Record func(T, Sender)
	// Timely is set for commands that undo each other. It reports whether this one would change anything now.
	Timely func() bool
}

// ErrForceUnapproved keeps the right to force an upgrade to the role that has it in the API.
var ErrForceUnapproved = errors.New("`force` needs an approval from the API; use the ztpflow command")

// Commands are a workflow's commands of one payload type, and what they have in common.
type Commands[T, Status any] struct {
	Inbox *Inbox
	// Check comes before each command's own check, and Accepted after each command's Record. Both may be nil.
	Check    func(name string, payload T) error
	Accepted func(name string, payload T, from Sender)
	// Terms, if set, returns what the approval of a destructive command must name.
	Terms func(name string, payload T) auth.Terms
	// Status answers an update.
	Status func() Status
}

// Offer serves each command as a signal and as an update, with one validator.
func (all Commands[T, Status]) Offer(ctx workflow.Context, commands ...Command[T]) error {
	for _, c := range commands {
		// The Temporal UI shows a description as plain text.
		if c.Example != "" {
			c.Description += " Needs " + c.Example
		} else if c.Varies {
			c.Description += " Needs a payload " + inTheDetails + "."
		}
		if err := (handler[T, Status]{all, c, rulesOf(ctx)}).serve(ctx); err != nil {
			return err
		}
	}
	return nil
}

const inTheDetails = "from the tab User Metadata, which has one whenever the command applies"

type handler[T, Status any] struct {
	all Commands[T, Status]
	Command[T]
	rules approvalRules
}

func (h handler[T, Status]) serve(ctx workflow.Context) error {
	in := h.all.Inbox
	in.open(ctx, h.Name, h.Description, mailbox{timely: h.Timely, take: func(data []byte) {
		// The refusal that names a reset is the one to show.
		if err := h.carryOut(ctx, data, wire.ViaSignal); err != nil && !in.resets.refusing(ctx) {
			in.Refuse(h.Name, err)
		}
	}})
	if in.checks == nil {
		in.checks = map[string]func([]byte) error{}
	}
	in.checks[h.Name] = func(data []byte) error {
		_, err := h.read(data)
		return err
	}
	update := func(ctx workflow.Context, raw converter.RawValue) (Status, error) {
		err := h.carryOut(ctx, payloadOf(raw.Payload().GetData()), wire.ViaUpdate)
		return h.all.Status(), Refused(err)
	}
	validator := func(ctx workflow.Context, raw converter.RawValue) error {
		data, token := splitApproval(payloadOf(raw.Payload().GetData()))
		_, err := h.judge(ctx, data, token)
		return Refused(err)
	}
	options := workflow.UpdateHandlerOptions{Description: h.Description, Validator: validator}
	return workflow.SetUpdateHandlerWithOptions(ctx, h.Name, update, options)
}

// carryOut records a command that is accepted, and otherwise says why it is not.
func (h handler[T, Status]) carryOut(ctx workflow.Context, data []byte, via string) error {
	in := h.all.Inbox
	data, token := splitApproval(data)
	verdict, err := h.decide(ctx, data, token)
	switch {
	case err != nil:
		return err
	case verdict.Reset != "":
		in.resets.notice(ctx, verdict.Reset)
		in.Refuse(h.Name, ErrReset)
		return ErrReset
	case verdict.Refusal != "":
		return errors.New(verdict.Refusal)
	}
	var (
		payload  T
		declared struct{ By string }
	)
	if err := cmp.Or(json.Unmarshal(data, &payload), json.Unmarshal(data, &declared), spend(ctx, h.Name, verdict.Grant)); err != nil {
		return err
	}
	from := senderOf(declared.By, verdict.Grant, via)
	in.Accepted++
	if h.Record(payload, from); h.all.Accepted != nil {
		h.all.Accepted(h.Name, payload, from)
	}
	return nil
}

// decide puts its verdict into the history. A replay goes by that, so a later release may add a field to
// a command, or change a check, and what was refused stays refused.
func (h handler[T, Status]) decide(ctx workflow.Context, data []byte, token string) (wire.Verdict, error) {
	in := h.all.Inbox
	if in.Versioned && workflow.GetVersion(ctx, "verdicts", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		if _, err := h.read(data); err != nil || token == "" {
			return verdictOf(wire.Grant{}, err), nil
		}
	}
	return Once(ctx, "Judge the command "+h.Name, func() wire.Verdict {
		harmful := contract.Destructive(h.Name) || h.Name == contract.CommandUpgrade || contract.UpgradeAction(h.Name).NeedsConfirmation()
		if harmful && in.resets.mayHaveRepeated(ctx) {
			return wire.Verdict{Reset: workflow.GetInfo(ctx).WorkflowExecution.RunID}
		}
		return verdictOf(h.judge(ctx, data, token))
	})
}

func (h handler[T, Status]) judge(ctx workflow.Context, data []byte, token string) (wire.Grant, error) {
	payload, err := h.read(data)
	if err != nil {
		return wire.Grant{}, err
	}
	if contract.Destructive(h.Name) {
		return h.rules.judge(ctx, token, h.all.Terms(h.Name, payload))
	}
	if h.Forced != nil && h.Forced(payload) && h.rules.required && token == "" {
		return wire.Grant{}, ErrForceUnapproved
	}
	grant, err := h.rules.judge(ctx, token, termsOf(ctx, h.Name, payload))
	if err != nil || h.CheckSender == nil {
		return grant, err
	}
	var declared struct{ By string }
	if err := json.Unmarshal(data, &declared); err != nil {
		return grant, err
	}
	return grant, h.CheckSender(senderOf(declared.By, grant, ""))
}

// read decodes a payload strictly, and checks it.
func (h handler[T, Status]) read(data []byte) (payload T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&payload); err == nil && decoder.More() {
		err = errors.New("there is more than one value")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "" {
		err = errors.New("it is not a JSON object")
	}
	if err != nil {
		example := "like " + cmp.Or(h.Example, `{"reason":"why"}, or none`)
		if h.Varies {
			example = inTheDetails
		}
		return payload, fmt.Errorf("the payload cannot be read (%s); send one %s", strings.TrimPrefix(err.Error(), "json: "), example)
	}
	if h.all.Check != nil {
		err = h.all.Check(h.Name, payload)
	}
	if err == nil && h.Check != nil {
		err = h.Check(payload)
	}
	return payload, err
}

// CheckTexts bounds the free texts of a command.
func CheckTexts(reason, by string) error {
	const longest = 1000
	if len(reason) > longest || len(by) > longest {
		return fmt.Errorf("reason and by may each be %d bytes at most", longest)
	}
	return nil
}

// Refused turns an error into the one by which clients know a refusal.
func Refused(err error) error {
	if err == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(contract.Clip(err.Error()), contract.ErrorRefused, nil)
}

// ErrReset refuses a harmful command that a reset may have brought.
var ErrReset = errors.New("the workflow has been reset, which repeats earlier commands, refused ones too; " +
	"if you mean this one, send it again")

// resets finds the commands that a reset brings. Temporal copies every later signal and update into the
// new run's first task, and does not mark them. So the first task of a reset run that has a harmful
// command takes none.
type resets struct {
	// run is the last reset run that was noticed, and task the length of the history at that moment.
	run  string
	task int
}

// WasReset is not deterministic, so only a side effect may act on it.
func WasReset(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.OriginalRunID != "" && info.OriginalRunID != info.WorkflowExecution.RunID
}

// mayHaveRepeated reports whether a command that arrives now may be a copy. It is for a side effect.
func (r *resets) mayHaveRepeated(ctx workflow.Context) bool {
	return WasReset(ctx) && (r.run != workflow.GetInfo(ctx).WorkflowExecution.RunID || r.refusing(ctx))
}

func (r *resets) notice(ctx workflow.Context, run string) {
	r.run, r.task = run, workflow.GetInfo(ctx).GetCurrentHistoryLength()
}

// refusing reports whether this task has refused a command for the reset.
func (r *resets) refusing(ctx workflow.Context) bool {
	return r.run != "" && r.task == workflow.GetInfo(ctx).GetCurrentHistoryLength()
}
