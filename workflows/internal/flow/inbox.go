package flow

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
)

// Inbox holds a workflow's signals until its main loop takes them. No other goroutine receives,
// so none is ever half taken when the run ends.
type Inbox struct {
	// Refuse shows why a signal was not carried out.
	Refuse func(name string, err error)
	// Versioned is set by a workflow whose history may be from before verdicts were recorded.
	Versioned bool
	// Accepted counts the commands of this run. An update is accepted while the main loop waits.
	Accepted int

	boxes  []mailbox
	resets resets
	// checks has, by command, the check of a payload.
	checks map[string]func([]byte) error
}

type mailbox struct {
	channel workflow.ReceiveChannel
	take    func(payload []byte)
	// timely, if set, reports whether the signal would change anything now.
	timely func() bool
}

// Check says why a command would be refused now, apart from its approval. It changes nothing.
func (in *Inbox) Check(command string, payload []byte) error {
	if check := in.checks[command]; check != nil {
		return check(payload)
	}
	return errors.New("there is no such command")
}

// Pending reports whether a signal waits to be taken.
func (in *Inbox) Pending() bool {
	return slices.ContainsFunc(in.boxes, func(b mailbox) bool { return b.channel.Len() > 0 })
}

// Drain takes every signal. The SDK does not say in which order signals of different names
// came, so those that undo each other are taken by turns, starting with the one that is timely.
func (in *Inbox) Drain() {
	for in.takeOne(true) || in.takeOne(false) {
	}
}

func (in *Inbox) takeOne(onlyTimely bool) bool {
	for _, box := range in.boxes {
		var raw converter.RawValue
		if (!onlyTimely || box.timely == nil || box.timely()) && box.channel.ReceiveAsync(&raw) {
			box.take(payloadOf(raw.Payload().GetData()))
			return true
		}
	}
	return false
}

// Deliver takes a signal that was sent to an earlier run.
func (in *Inbox) Deliver(name string, payload []byte) {
	if i := slices.IndexFunc(in.boxes, func(b mailbox) bool { return b.channel.Name() == name }); i >= 0 {
		in.boxes[i].take(payloadOf(payload))
	}
}

// open takes payloads raw, since the SDK drops in silence a signal that it cannot decode.
func (in *Inbox) open(ctx workflow.Context, name, description string, box mailbox) {
	box.channel = workflow.GetSignalChannelWithOptions(ctx, name, workflow.SignalChannelOptions{Description: description})
	in.boxes = append(in.boxes, box)
}

// payloadOf reads no payload, as the UI sends for a blank box, as null.
func payloadOf(data []byte) []byte {
	if data = bytes.TrimSpace(data); len(data) > 0 {
		return data
	}
	return []byte("null")
}

// Listen takes a signal that ztpflow itself sends. A newer worker may have added fields to it.
func Listen[T any](ctx workflow.Context, in *Inbox, name, description string, take func(T)) {
	in.open(ctx, name, description, mailbox{take: func(data []byte) {
		var payload T
		if err := json.Unmarshal(data, &payload); err != nil {
			in.Refuse(name, err)
			return
		}
		take(payload)
	}})
}

// ListenForRefusals shows the refusal of an update, which by itself leaves no trace.
func (in *Inbox) ListenForRefusals(ctx workflow.Context) {
	Listen(ctx, in, contract.SignalRefused, "Sent by ztpflow: a refusal to show in the status.", func(r contract.Refusal) {
		in.Refuse(r.Command, errors.New(r.Reason))
	})
}

// RefusalOf is how a status shows a refused command.
func RefusalOf(ctx workflow.Context, name string, err error) *contract.Refusal {
	return &contract.Refusal{Command: contract.Clip(name), Reason: contract.Clip(err.Error()), At: workflow.Now(ctx)}
}
