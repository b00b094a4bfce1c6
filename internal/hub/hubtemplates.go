package hub

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

var hubTemplate = regexp.MustCompile(`\{\{-?\s*hub\b.*?hub\s*-?\}\}`)

// templateInputs are the ConfigMaps and Secrets that an apply would change, and the always-enforcing
// policies whose hub templates read them. To a site that is an edit of the policy.
type templateInputs struct{ objects, readers []contract.ObjectRef }

func (a *applier) changedInputs(ctx context.Context, objects []render.Object) (inputs templateInputs, err error) {
	for _, object := range objects {
		at := object.Ref()
		if at.ObjectKind != kindConfigMap && at.ObjectKind != kindSecret || a.Unit == contract.Site(at.Namespace) {
			continue
		}
		// Whatever keeps an object from being read comes up again when it is applied.
		p, err := a.pair(ctx, object)
		if err != nil || p.live == nil || !changesValues(p) {
			continue
		}
		readers, err := a.readersOf(ctx, at)
		if err != nil {
			return inputs, err
		}
		if len(readers) > 0 {
			inputs.objects, inputs.readers = append(inputs.objects, at), append(inputs.readers, readers...)
		}
	}
	return inputs, nil
}

// changesValues is false for keys that are only added, as they are for each new site.
func changesValues(p pair) bool {
	for key := range ourFields(p.live).at("data").named() {
		if valueAt(p.live.Object, "data", key) != valueAt(p.desired.Object, "data", key) {
			return true
		}
	}
	return false
}

func (a *applier) readersOf(ctx context.Context, input contract.ObjectRef) (readers []contract.ObjectRef, err error) {
	policies, err := newPolicyView(a.hub.Cache).enforcing(ctx)
	if err != nil {
		return nil, err
	}
	for _, at := range policies {
		// A hub template reads only its policy's namespace.
		if at.Namespace != input.Namespace {
			continue
		}
		policy, err := a.current(ctx, at)
		if err != nil {
			return nil, err
		}
		if policy != nil && namesInHubTemplate(policy, input.Name) {
			readers = append(readers, at)
		}
	}
	return readers, nil
}

func namesInHubTemplate(policy *unstructured.Unstructured, name string) bool {
	text, _ := json.Marshal(templatesOf(policy)) // It came from JSON.
	return slices.ContainsFunc(hubTemplate.FindAllString(string(text), -1), func(template string) bool {
		return strings.Contains(template, `\"`+name+`\"`)
	})
}
