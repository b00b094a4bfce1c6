package wire

import (
	"encoding/json"
	"time"
)

// WorkflowAskHub takes a HubQuestion to a worker of the hub on whose task queue it is started, and returns the answer.
const WorkflowAskHub = "AskHub"

// HubQuestion is what a worker asks of a hub that it does not serve.
type HubQuestion struct {
	Name    string          `json:"name"`
	Body    json.RawMessage `json:"body"`
	Timeout time.Duration   `json:"timeout"`
}
