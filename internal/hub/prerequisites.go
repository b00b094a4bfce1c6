package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// prerequisite is an object that an install needs. The hub takes the install without it, and
// then hangs with a symptom somewhere else.
type prerequisite struct {
	object contract.ObjectRef
	// keys must be in a Secret's data.
	keys []string
}

func (a *applier) checkPrerequisites(ctx context.Context, install []render.Object) error {
	var checked []contract.ObjectRef
	for _, object := range install {
		kind := object.Ref().ObjectKind
		if err := a.hub.Served(ctx, kind); isMissingAPI(err) {
			a.waitForAPI(kind)
		} else if err != nil {
			return err
		}
		for _, p := range prerequisitesOf(object) {
			if p.object.Name == "" || a.pretended(p.object) || slices.Contains(checked, p.object) {
				continue
			}
			checked = append(checked, p.object)
			if err := a.check(ctx, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) check(ctx context.Context, p prerequisite) error {
	live, err := a.current(ctx, p.object)
	if missing, ok := errors.AsType[*MissingAPIError](err); ok {
		a.waitForAPI(missing.Kind)
		return nil
	} else if err != nil {
		return err
	}
	if live == nil {
		a.waitFor(wire.Need{Object: p.object}, p.object.String()+" does not exist")
		return nil
	}
	for _, key := range p.keys {
		if stringAt(live.Object, "data", key) == "" {
			a.waitFor(wire.Need{p.object, live.GetResourceVersion()}, fmt.Sprintf("%s has no key %s", p.object, key))
		}
	}
	return nil
}

func prerequisitesOf(object render.Object) (needed []prerequisite) {
	spec, _ := object.Object["spec"].(map[string]any)
	need := func(kind contract.ObjectKind, namespace, name string, keys ...string) {
		needed = append(needed, prerequisite{ref(kind, namespace, name), keys})
	}
	namespace := object.GetNamespace()
	need(kindSecret, namespace, stringAt(spec, "pullSecretRef", "name"), ".dockerconfigjson")
	need(kindSecret, namespace, stringAt(spec, "bmc", "credentialsName"), "username", "password")
	need(kindImageSet, "", stringAt(spec, "imageSetRef", "name"))
	need(kindConfigMap, namespace, stringAt(spec, "manifestsConfigMapRef", "name"))
	for _, manifests := range append(mapsAt(spec, "manifestsConfigMapRefs"), mapsAt(spec, "extraManifestsRefs")...) {
		// Accelerated ZTP makes its ConfigMap only once the ManagedCluster exists.
		if name := stringAt(manifests, "name"); !strings.HasSuffix(name, "-aztp") {
			need(kindConfigMap, namespace, name)
		}
	}
	if object.Ref().ObjectKind == kindClusterInstance {
		need(kindImageSet, "", stringAt(spec, "clusterImageSetNameRef"))
		for _, node := range mapsAt(spec, "nodes") {
			if node["hostRef"] == nil {
				need(kindSecret, namespace, stringAt(node, "bmcCredentialsName", "name"), "username", "password")
			}
		}
	}
	return needed
}
