package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
)

// How a command arrived.
const (
	viaSignal  = "signal"
	viaUpdate  = "update"
	viaTrailer = "trailer"
)

// inbox holds a workflow's signals until its main loop takes them. No other goroutine receives,
// so none is ever half taken when the run ends.
type inbox struct {
	boxes []mailbox
	// refuse shows why a signal was not carried out.
	refuse func(name string, err error)
	resets resets
}

type mailbox struct {
	channel workflow.ReceiveChannel
	take    func(converter.RawValue)
	// timely, if set, reports whether the signal would change anything now.
	timely func() bool
}

func (in *inbox) pending() bool {
	return slices.ContainsFunc(in.boxes, func(b mailbox) bool { return b.channel.Len() > 0 })
}

// drain takes every signal. The SDK does not say in which order signals of different names
// came, so those that undo each other are taken by turns, starting with the one that is timely.
func (in *inbox) drain() {
	for in.takeOne(true) || in.takeOne(false) {
	}
}

func (in *inbox) takeOne(onlyTimely bool) bool {
	for _, box := range in.boxes {
		var raw converter.RawValue
		if (!onlyTimely || box.timely == nil || box.timely()) && box.channel.ReceiveAsync(&raw) {
			box.take(raw)
			return true
		}
	}
	return false
}

// listen takes a signal that ztpflow itself sends. A newer worker may have added fields to it.
func listen[T any](ctx workflow.Context, in *inbox, name, description string, take func(T)) {
	channel := workflow.GetSignalChannelWithOptions(ctx, name, workflow.SignalChannelOptions{Description: description})
	in.boxes = append(in.boxes, mailbox{channel: channel, take: func(raw converter.RawValue) {
		var payload T
		if err := json.Unmarshal(payloadOf(raw), &payload); err != nil {
			in.refuse(name, err)
			return
		}
		take(payload)
	}})
}

// listenForRefusals shows the refusal of an update, which by itself leaves no trace.
func listenForRefusals(ctx workflow.Context, in *inbox) {
	listen(ctx, in, contract.SignalRefused, "Sent by ztpflow: a refusal to show in the status.", func(r contract.Refusal) {
		in.refuse(r.Command, errors.New(r.Reason))
	})
}

func refusalOf(name string, err error, at time.Time) *contract.Refusal {
	return &contract.Refusal{Command: contract.Clip(name), Reason: contract.Clip(err.Error()), At: at}
}

// command is something that a person asks of a workflow, by signal or by update.
type command[T any] struct {
	name, description string
	// example is a payload, shown when one cannot be read.
	example string
	// check says why the command is refused. It changes nothing.
	check func(T) error
	// harmful is true for a command that is not destructive, and that a reset must not repeat either.
	harmful bool
	// checkUnconfirmed, if set, is the check of a history from before the command was destructive.
	checkUnconfirmed func(T) error
	// record notes the command, for the main loop to act on.
	record func(payload T, via string)
	timely func() bool
}

// offer serves a command as a signal and as an update, with one validator. It takes payloads
// raw, since the SDK drops in silence a signal that it cannot decode. It checks a payload's
// approval, and settles who asks before the command is recorded.
func offer[T, Reply any](ctx workflow.Context, in *inbox, c command[T], reply func() Reply) error {
	rules := rulesOf(ctx)
	read := func(ctx workflow.Context, raw converter.RawValue, c command[T]) (T, credentials, error) {
		data, token := splitApproval(payloadOf(raw))
		payload, err := c.validate(data)
		if err != nil {
			return payload, credentials{}, err
		}
		return payload, credentialsOf(ctx, rules, c.name, payload, token, reply), nil
	}
	arrivals := 0
	carryOut := func(ctx workflow.Context, raw converter.RawValue, via string) error {
		arrivals++
		// Each arrival has a version of its own, so that an old one in this run excuses no new one.
		c, old := c, (c.harmful || c.checkUnconfirmed != nil) &&
			workflow.GetVersion(ctx, fmt.Sprint("confirm-", c.name, "-", arrivals), workflow.DefaultVersion, 1) == workflow.DefaultVersion
		if old && c.checkUnconfirmed != nil {
			c.check = c.checkUnconfirmed
		}
		payload, shown, err := read(ctx, raw, c)
		if err != nil {
			return err
		}
		if shown.destructive = shown.destructive && !old; shown.destructive || c.harmful && !old {
			shown.resets = &in.resets
		}
		by, err := shown.redeem(ctx)
		if errors.Is(err, errReset) {
			in.refuse(c.name, err)
		}
		if err == nil {
			attribute(&payload, by)
			c.record(payload, via)
		}
		return err
	}
	channel := workflow.GetSignalChannelWithOptions(ctx, c.name, workflow.SignalChannelOptions{Description: c.description})
	in.boxes = append(in.boxes, mailbox{channel: channel, timely: c.timely, take: func(raw converter.RawValue) {
		// The refusal that names a reset is the one to show.
		if err := carryOut(ctx, raw, viaSignal); err != nil && !in.resets.refusing(ctx) {
			in.refuse(c.name, err)
		}
	}})
	return workflow.SetUpdateHandlerWithOptions(ctx, c.name,
		func(ctx workflow.Context, raw converter.RawValue) (Reply, error) {
			err := carryOut(ctx, raw, viaUpdate)
			return reply(), refused(err)
		},
		workflow.UpdateHandlerOptions{Description: c.description, Validator: func(ctx workflow.Context, raw converter.RawValue) error {
			_, shown, err := read(ctx, raw, c)
			if err == nil {
				_, err = shown.judge(ctx)
			}
			return refused(err)
		}})
}

func (c command[T]) validate(data []byte) (payload T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&payload); err == nil && decoder.More() {
		err = errors.New("there is more than one value")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field == "" {
		err = errors.New("it is not a JSON object")
	}
	if err != nil {
		return payload, fmt.Errorf("the payload cannot be read (%s); send one like %s", strings.TrimPrefix(err.Error(), "json: "), c.example)
	}
	return payload, c.check(payload)
}

// payloadOf reads no payload, as the UI sends for a blank box, as null.
func payloadOf(raw converter.RawValue) []byte {
	if data := bytes.TrimSpace(raw.Payload().GetData()); len(data) > 0 {
		return data
	}
	return []byte("null")
}

func refused(err error) error {
	if err == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(contract.Clip(err.Error()), contract.ErrorRefused, nil)
}
