package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/hub"
)

// talmMemory is how long an answer holds, since every site that is being configured asks.
const talmMemory = 10 * time.Second

func (t TALM) detector(target *hub.Hub) (func(context.Context) (bool, error), error) {
	switch t {
	case TALMOn, TALMOff:
		return func(context.Context) (bool, error) { return t == TALMOn, nil }, nil
	case TALMAuto, "":
		var answers cached.TTL[bool]
		return func(ctx context.Context) (bool, error) { return answers.Get(ctx, "", talmMemory, target.RunsTALM) }, nil
	default:
		return nil, fmt.Errorf("the TALM setting %q is not auto, on or off", t)
	}
}
