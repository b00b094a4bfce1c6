package helm

import (
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The parts of the engine's messages. One that passed through include or tpl has a place for each level, and the last is the fault's.
var (
	lastPlace = regexp.MustCompile(`(?s).*(?:template: |error at \()([^\s:]+/[^:\n]+):(\d+)`)
	ownCause  = regexp.MustCompile(`(?s)^(?:parse|execution) error at \([^\n]*?:\d+\): (.*)`)
	lastCall  = regexp.MustCompile(`(?s).*executing "[^"]*" (at <.*?>: )(.*)`)
	called    = regexp.MustCompile(`^error calling (\w+): `)
	undefined = regexp.MustCompile(`function "(\w+)" not defined$`)
	// withValue matches the messages of Go's templates that go on to print a value.
	withValue = regexp.MustCompile(`^range can't iterate over |^(?:if/with )?can't use `)
)

// discreet are the functions whose errors hold no value.
var discreet = []string{"include", "index", "slice", "len", "eq", "ne", "lt", "le", "gt", "ge", "div", "mod"}

// explain words an error of the engine. It keeps the text that a chart's author gave to fail or required.
func (r *Release) explain(err error) contract.Problem {
	text, at := err.Error(), r.at(ChartFile)
	if place := lastPlace.FindStringSubmatch(text); place != nil {
		at.File = r.fileOf(place[1])
		at.Line, _ = strconv.Atoi(place[2])
	}
	name, refused := errors.AsType[refusal](err)
	unknown := undefined.FindStringSubmatch(text)
	if unknown != nil && (unknown[1] == "env" || unknown[1] == "expandenv") {
		name, refused = refusal(unknown[1]), true
	}
	own, call := ownCause.FindStringSubmatch(text), lastCall.FindStringSubmatch(text)
	switch {
	case refused:
		return at.Problem("the function "+yamldoc.Quote(string(name))+" is refused: "+
			"it reads the hub, the network, the environment, the clock or random numbers, and a commit must always render the same",
			"put the value in a values file, or get a secret with an ExternalSecret")
	case unknown != nil && unknown[1] == "hub":
		return at.Problem("Helm takes a policy's hub template for one of its own", "write it as {{ `{{hub ... hub}}` }}")
	case unknown != nil:
		text = unknown[0]
	case own != nil:
		text = own[1]
	case call != nil:
		text = call[1] + withoutValues(call[2])
	}
	return at.Problem("Helm: "+yamldoc.Explain(errors.New(text)), "correct the template or the values")
}

func withoutValues(cause string) string {
	if start := withValue.FindString(cause); start != "" {
		return start + "this value"
	}
	if function := called.FindStringSubmatch(cause); function != nil && !slices.Contains(discreet, function[1]) {
		return function[1] + " fails on what it is given"
	}
	return cause
}
