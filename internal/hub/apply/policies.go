package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/render"
)

// policyGuard holds the changes by which policies would act on too much of the fleet at once.
type policyGuard struct{ *applier }

// mayChangePolicies reports whether the unit's policies and their placement may be written as they
// are in objects. It is all or none, since any part of them could act differently from the whole.
func (g policyGuard) mayChangePolicies(ctx context.Context, objects []render.Object, inputs templateInputs) (bool, error) {
	change := policy.Change{Writes: map[contract.ObjectRef]policy.Write{}, Pruned: g.pruner.pruning, Readers: inputs.readers}
	for _, object := range objects {
		if !slices.Contains(kube.PolicyKinds, object.Ref().ObjectKind) {
			continue
		}
		p, err := g.pair(ctx, object)
		if err != nil {
			return false, err
		}
		if keeper, err := g.keeperOf(ctx, p.at, p.live); err != nil {
			return false, err
		} else if keeper == nil {
			change.Writes[p.at] = policy.Write{Live: p.live, Desired: p.desired}
		}
	}
	harms, err := g.limit.Harms(ctx, change)
	frozen, freezeErr := g.freezes.holdsPolicies(ctx)
	// An acceptance lasts for one apply, so it is asked for once the freeze is over.
	return !frozen && g.acceptedAll("", harms) && err == nil, cmp.Or(err, freezeErr)
}

var hubTemplate = regexp.MustCompile(`\{\{-?\s*hub\b.*?hub\s*-?\}\}`)

// templateInputs are the ConfigMaps and Secrets that an apply would change, and the always-enforcing
// policies whose hub templates read them.
type templateInputs struct{ objects, readers []contract.ObjectRef }

func (g policyGuard) changedInputs(ctx context.Context, objects []render.Object) (inputs templateInputs, err error) {
	for _, object := range objects {
		at := object.Ref()
		if at.ObjectKind != kube.ConfigMap && at.ObjectKind != kube.Secret || g.Unit == contract.Site(at.Namespace) {
			continue
		}
		// Whatever keeps an object from being read comes up again when it is applied.
		p, err := g.pair(ctx, object)
		if err != nil || p.live == nil || !changesValues(p) {
			continue
		}
		readers, err := g.readersOf(ctx, at)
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
	return slices.ContainsFunc(kube.OurFields(p.live).Keys("data"), func(key string) bool {
		return kube.ValueAt(p.live.Object, "data", key) != kube.ValueAt(p.desired.Object, "data", key)
	})
}

func (g policyGuard) readersOf(ctx context.Context, input contract.ObjectRef) (readers []contract.ObjectRef, err error) {
	policies, err := policy.Enforcing(ctx, g.hub.Cache)
	if err != nil {
		return nil, err
	}
	for _, at := range policies {
		// A hub template reads only its policy's namespace.
		if at.Namespace != input.Namespace {
			continue
		}
		policy, err := g.current(ctx, at)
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
	text, _ := json.Marshal(kube.TemplatesOf(policy)) // It came from JSON.
	return slices.ContainsFunc(hubTemplate.FindAllString(string(text), -1), func(template string) bool {
		return strings.Contains(template, `\"`+name+`\"`)
	})
}
