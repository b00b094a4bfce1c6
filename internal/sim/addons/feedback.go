package addons

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/jsonpath"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// The agent reads the objects of a work every so many steps.
const feedbackSteps, lateFeedbackSteps = 3, 60

type feedbackRule struct {
	Paths []struct {
		Name string `json:"name"`
		Path string `json:"path"`
	} `json:"jsonPaths"`
}

type feedbackValue struct {
	Name  string `json:"name"`
	Field struct {
		Type    string  `json:"type"`
		String  *string `json:"string,omitempty"`
		Integer *int64  `json:"integer,omitempty"`
		Boolean *bool   `json:"boolean,omitempty"`
	} `json:"fieldValue"`
}

// feedBack brings the values of the statuses up to date, if that is due. A failed read leaves the old ones.
func (h *hub) feedBack(p *engine.Pass, w *work, d *delivery, statuses []manifestStatus) {
	if !slices.ContainsFunc(w.Spec.Configs, func(c manifestConfig) bool { return len(c.Feedback) > 0 }) {
		return
	}
	steps := feedbackSteps
	switch h.Fault(w.Namespace, world.FaultFeedback) {
	case "never":
		for i := range statuses {
			statuses[i].Feedback.Values = nil
		}
		return
	case "stale":
		return
	case "late":
		steps = lateFeedbackSteps
	}
	if p.Requeue(steps); time.Since(d.readAt) < time.Duration(steps)*h.Step {
		return
	}
	d.readAt = time.Now()
	for i, manifest := range d.manifests {
		if live, _ := h.Spokes.Delivered(w.Namespace, manifest); live != nil {
			statuses[i].Feedback.Values = valuesOf(live, w.configOf(manifest).Feedback)
		}
	}
}

// valuesOf gives no value for a path that matches nothing, or matches a list or a map.
func valuesOf(live *unstructured.Unstructured, rules []feedbackRule) (values []feedbackValue) {
	for _, rule := range rules {
		for _, wanted := range rule.Paths {
			path := jsonpath.New(wanted.Name).AllowMissingKeys(true)
			if path.Parse("{"+wanted.Path+"}") != nil {
				continue
			}
			found, err := path.FindResults(live.Object)
			if err != nil || len(found) == 0 || len(found[0]) == 0 {
				continue
			}
			value := feedbackValue{Name: wanted.Name}
			switch first := found[0][0].Interface().(type) {
			case string:
				value.Field.Type, value.Field.String = "String", &first
			case int64:
				value.Field.Type, value.Field.Integer = "Integer", &first
			case bool:
				value.Field.Type, value.Field.Boolean = "Boolean", &first
			default:
				continue
			}
			values = append(values, value)
		}
	}
	return values
}
