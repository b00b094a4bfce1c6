package precache

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
)

var (
	controlLine    = regexp.MustCompile(`(?m)^[ \t]*(\{\{.*?\}\}[ \t]*)+$`)
	templateAction = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
)

// templated stands for a template's action in a raw template, which is not YAML until those are gone.
const templated = "TEMPLATED"

// software is what policies name.
type software struct {
	release             release
	catalogs, operators []string
}

func (s software) hasTemplate() bool {
	text := fmt.Sprint(s.release.Version, s.release.Image, s.release.Upstream, s.release.Channel, s.catalogs, s.operators)
	return strings.Contains(text, "{{") || strings.Contains(text, templated)
}

// readPolicies takes every named policy, whether or not the site complies with it: a catalog often comes days before the rest.
func (p Planner) readPolicies(ctx context.Context, site string, names []string) (all software, err error) {
	for _, name := range names {
		roots, err := p.rootsOf(ctx, site, name)
		if err != nil {
			return all, err
		}
		for _, root := range roots {
			found, err := p.readPolicy(ctx, site, root)
			if err == nil {
				err = all.add(found)
			}
			if err != nil {
				return all, fmt.Errorf("policy %s/%s: %w", root.Namespace, root.Name, err)
			}
		}
	}
	return all, nil
}

// rootsOf returns the policies of a name. Where several namespaces have one, those that are placed on the site count.
func (p Planner) rootsOf(ctx context.Context, site, name string) ([]*kube.Record, error) {
	policies, err := p.Hub.Cache.All(ctx, kube.Scope{Kind: kube.Policy})
	if err != nil {
		return nil, err
	}
	var roots, placed []*kube.Record
	named := policy.Named([]string{name})
	for _, root := range policies {
		if root.Labels[kube.LabelRootPolicy] != "" || !named(root.Namespace, root.Name) {
			continue
		}
		replica, err := p.Hub.Cache.Get(ctx, kube.Ref(kube.Policy, site, root.ReplicaName()))
		if err != nil {
			return nil, err
		}
		if roots = append(roots, root); replica != nil {
			placed = append(placed, root)
		}
	}
	switch {
	case len(roots) == 0:
		// It may be on its way from Git.
		return nil, fmt.Errorf("the hub has no policy named %s", name)
	case len(placed) > 0:
		return placed, nil
	default:
		return roots, nil
	}
}

// readPolicy goes to the site's replica only for what the hub's templates fill in, since that follows an edit late.
func (p Planner) readPolicy(ctx context.Context, site string, root *kube.Record) (software, error) {
	object, err := p.Hub.Fetch(ctx, root.Ref())
	if object == nil {
		return software{}, cmp.Or(err, problemf("it was deleted"))
	}
	found, err := softwareIn(object)
	if err != nil || !found.hasTemplate() {
		return found, err
	}
	if object, err = p.Hub.Fetch(ctx, kube.Ref(kube.Policy, site, root.ReplicaName())); object != nil {
		found, err = softwareIn(object)
	}
	if err == nil && found.hasTemplate() {
		err = problemf("a template gives its release, catalog or channel, and the hub has not filled that in for this site; write it out")
	}
	return found, err
}

func (s *software) add(more software) error {
	s.catalogs, s.operators = slices.Concat(s.catalogs, more.catalogs), slices.Concat(s.operators, more.operators)
	have, next := &s.release, more.release
	for _, field := range []struct {
		known *string
		value string
	}{{&have.Version, next.Version}, {&have.Image, next.Image}, {&have.Upstream, next.Upstream}, {&have.Channel, next.Channel}} {
		if *field.known != "" && field.value != "" && *field.known != field.value {
			return problemf("its ClusterVersion has %.200q where another has %.200q", field.value, *field.known)
		}
		*field.known = cmp.Or(*field.known, field.value)
	}
	return nil
}

func softwareIn(policy *unstructured.Unstructured) (found software, err error) {
	for _, template := range kube.TemplatesOf(policy) {
		entries := kube.MapsAt(template, "spec", "object-templates")
		if raw := kube.StringAt(template, "spec", "object-templates-raw"); slices.ContainsFunc(
			[]string{"ClusterVersion", "CatalogSource", "Subscription"}, func(kind string) bool { return strings.Contains(raw, kind) },
		) {
			raw = templateAction.ReplaceAllString(controlLine.ReplaceAllString(raw, ""), templated)
			if yaml.Unmarshal([]byte(raw), &entries) != nil {
				return found, problemf("its object-templates-raw is not a list in YAML, even without its templates")
			}
		}
		for _, entry := range entries {
			object, ok := entry["objectDefinition"].(map[string]any)
			if ok && !strings.EqualFold(kube.StringAt(entry, "complianceType"), "mustnothave") {
				err = cmp.Or(err, found.add(softwareOf(object)))
			}
		}
	}
	return found, err
}

func softwareOf(object map[string]any) (found software) {
	spec := func(path ...string) string { return kube.StringAt(object, append([]string{"spec"}, path...)...) }
	switch kind := kube.StringAt(object, "kind"); {
	case kind == "ClusterVersion":
		found.release = release{spec("desiredUpdate", "version"), spec("desiredUpdate", "image"), spec("upstream"), spec("channel")}
	case kind == "CatalogSource" && spec("image") != "":
		found.catalogs = []string{spec("image")}
	case kind == "Subscription" && spec("name") != "" && spec("channel") != "":
		found.operators = []string{spec("name") + ":" + spec("channel")}
	}
	return found
}
