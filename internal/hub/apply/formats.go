package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// format is what an object was made from. The formats describe one install with different objects, and a site
// that changes its format keeps those that it has.
type format int

const (
	handWritten format = iota
	fromSiteConfig
	fromClusterInstance
)

func formatOf(object *unstructured.Unstructured) format {
	switch {
	case object.GetLabels()[kube.LabelInstanceOwner] != "":
		return fromClusterInstance
	case object.GetAnnotations()["ran.openshift.io/ztp-gitops-generated"] != "":
		return fromSiteConfig
	default:
		return handWritten
	}
}

var pathNetworkSelector = []string{"spec", "nmStateConfigLabelSelector"}

// keepInfraEnvs gives each generated host the InfraEnv that the hub has for it. A SiteConfig makes one for the cluster,
// and a ClusterInstance one for each host. An Agent belongs to the InfraEnv that it booted from, and is deleted with it.
func (a *applier) keepInfraEnvs(ctx context.Context) error {
	if a.Unit.Kind != contract.KindSite {
		return nil
	}
	if deployment, err := a.currentRecord(ctx, kube.DeploymentRef(a.Unit.Name)); deployment == nil {
		return err
	}
	inGit, replaced := slices.Clone(a.Objects), map[contract.ObjectRef]bool{}
	for i, host := range inGit {
		if host.Ref().ObjectKind != kube.Host || formatOf(host.Unstructured) == handWritten {
			continue
		}
		wanted := indexOf(inGit, infraEnvOf(host.Unstructured))
		if wanted < 0 {
			continue
		}
		kept, err := a.otherInfraEnv(ctx, host, inGit)
		if kube.IgnoreMissingAPI(err) != nil {
			return err
		} else if kept != nil {
			a.moveHost(i, inGit[wanted], kept)
			replaced[inGit[wanted].Ref()] = true
		}
	}
	for _, object := range a.Objects {
		delete(replaced, infraEnvOf(object.Unstructured))
	}
	a.Objects = inWaves(slices.DeleteFunc(a.Objects, func(o render.Object) bool { return replaced[o.Ref()] }))
	return nil
}

func infraEnvOf(host *unstructured.Unstructured) contract.ObjectRef {
	return kube.Ref(kube.InfraEnv, host.GetNamespace(), host.GetLabels()[labelInfraEnv])
}

func indexOf(objects []render.Object, at contract.ObjectRef) int {
	return slices.IndexFunc(objects, func(o render.Object) bool { return o.Ref() == at })
}

// otherInfraEnv returns the live InfraEnv of a host, unless that is the one that Git gives it.
func (a *applier) otherInfraEnv(ctx context.Context, host render.Object, inGit []render.Object) (*unstructured.Unstructured, error) {
	live, err := a.current(ctx, host.Ref())
	names := []string{host.GetName(), a.Unit.Name}
	if err != nil || live != nil && infraEnvOf(live) == infraEnvOf(host.Unstructured) {
		return nil, err
	} else if live != nil {
		names = slices.Insert(names, 0, infraEnvOf(live).Name)
	}
	for _, name := range names {
		at := kube.Ref(kube.InfraEnv, host.GetNamespace(), name)
		if name == "" || indexOf(inGit, at) >= 0 {
			continue
		}
		env, err := a.current(ctx, at)
		if err != nil {
			return nil, err
		}
		if env != nil && env.GetDeletionTimestamp() == nil && kube.StringAt(env.Object, "spec", "clusterRef", "name") == a.Unit.Name {
			return env, nil
		}
	}
	return nil, nil
}

// moveHost defines a live InfraEnv in place of the one in Git, for the host at an index and for its network.
func (a *applier) moveHost(host int, inGit render.Object, live *unstructured.Unstructured) {
	edit := func(i int) *unstructured.Unstructured {
		a.Objects[i].Unstructured = a.Objects[i].DeepCopy()
		return a.Objects[i].Unstructured
	}
	selected := func(env *unstructured.Unstructured) labels.Set {
		pairs, _, _ := unstructured.NestedStringMap(env.Object, append(slices.Clip(pathNetworkSelector), "matchLabels")...)
		return pairs
	}
	kube.SetLabel(edit(host), labelInfraEnv, live.GetName())
	if i := indexOf(a.Objects, kube.Ref(kube.NMStateConfig, live.GetNamespace(), a.Objects[host].GetName())); i >= 0 {
		own := a.Objects[i].GetLabels()
		maps.DeleteFunc(own, func(key, _ string) bool { return selected(inGit.Unstructured).Has(key) })
		edit(i).SetLabels(labels.Merge(own, selected(live)))
	}
	if indexOf(a.Objects, kube.Ref(kube.InfraEnv, live.GetNamespace(), live.GetName())) < 0 {
		a.Objects = append(a.Objects, inGit)
		env := edit(len(a.Objects) - 1)
		env.SetName(live.GetName())
		pair{desired: env, live: live}.keep(pathNetworkSelector)
	}
}

// isMoot reports whether a change of a frozen field would mean nothing, as those do that come with another format.
func (p pair) isMoot(path []string) bool {
	have, want := kube.ValueAt(p.live.Object, path...), kube.ValueAt(p.desired.Object, path...)
	switch kind, field := p.at.ObjectKind, strings.TrimSuffix(path[len(path)-1], "s"); {
	case kind == kube.AgentClusterInstall && field == "manifestsConfigMapRef":
		// The installer reads the manifests once, before this is frozen.
		return true
	case kind == kube.AgentClusterInstall && strings.HasSuffix(field, "VIP"):
		return slices.Equal(addresses(p.live, field), addresses(p.desired, field))
	case kind == kube.InfraEnv && field == "cpuArchitecture" && want == nil:
		return have == "x86_64"
	default:
		// To the hub, a field that is left out and an empty one are the same.
		return kube.Covers(have, want) && !slices.ContainsFunc(kube.OurFields(p.live).Under(path...), func(owned []string) bool {
			return kube.ValueAt(p.desired.Object, owned...) == nil && !kube.Covers(nil, kube.ValueAt(p.live.Object, owned...))
		})
	}
}

// addresses reads a field such as apiVIPs, or else the older apiVIP.
func addresses(install *unstructured.Unstructured, field string) []string {
	list, _, _ := unstructured.NestedStringSlice(install.Object, "spec", field+"s")
	if one := kube.StringAt(install.Object, "spec", field); len(list) == 0 && one != "" {
		return []string{one}
	}
	return list
}

// isLeftover reports whether a dropped object that the install still uses is one that Git has no way to keep: the
// manifests that a started install names, or what the site's earlier format made. It goes with its users.
func (s siteApplier) isLeftover(ctx context.Context, at contract.ObjectRef, users []contract.ObjectRef) (bool, error) {
	if len(users) == 0 || !slices.Contains(inertKinds, at.ObjectKind) {
		return false, nil
	}
	if at.ObjectKind == kube.ConfigMap {
		return !slices.ContainsFunc(s.Objects, func(o render.Object) bool { return slices.Contains(usedBy(o), at) }), nil
	}
	live, err := s.current(ctx, at)
	if live == nil {
		return false, err
	}
	return formatOf(live) != handWritten && !slices.ContainsFunc(s.Objects, func(o render.Object) bool {
		return o.Ref().ObjectKind == kube.ClusterDeployment && formatOf(o.Unstructured) == formatOf(live)
	}), nil
}
