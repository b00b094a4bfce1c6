package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
)

// TALM says whether the Topology Aware Lifecycle Manager configures new sites in our place.
type TALM string

// The values of the TALM setting.
const (
	// TALMAuto looks for TALM's controller on the hub.
	TALMAuto TALM = "auto"
	TALMOn   TALM = "on"
	TALMOff  TALM = "off"
)

// talmMemory is how long an answer holds, since every site that is being configured asks.
const talmMemory = 10 * time.Second

func (t TALM) detector(target *kube.Client) (func(context.Context) (bool, error), error) {
	switch t {
	case TALMOn, TALMOff:
		return func(context.Context) (bool, error) { return t == TALMOn, nil }, nil
	case TALMAuto, "":
		var answers cached.TTL[bool]
		ask := func(ctx context.Context) (bool, error) { return policy.RunsTALM(ctx, target) }
		return func(ctx context.Context) (bool, error) { return answers.Get(ctx, "", talmMemory, ask) }, nil
	default:
		return nil, fmt.Errorf("the TALM setting %q is not auto, on or off", t)
	}
}
