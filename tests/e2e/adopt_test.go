package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

const applicationKind = "argoproj.io/v1alpha1/Application"

// applyAsArgoCD puts the repository on the hub as the application "fleet" would: policies on the
// server's side with a tracking annotation, and the rest on the client's with a label.
func applyAsArgoCD(t *testing.T, e h.Env) (objects []*unstructured.Unstructured) {
	t.Helper()
	rendered := e.Run(t, "render", e.Repo.Dir, "--show-secrets",
		"--reference", filepath.Join(need.Root(t), "examples", "reference"), "-o", "json").OK(t)
	objects = h.Decode[[]*unstructured.Unstructured](t, rendered.Stdout)
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return strings.Compare(a.GetNamespace(), b.GetNamespace()) })
	objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == "Namespace" && o.GetAnnotations() == nil && !strings.HasPrefix(o.GetName(), "ztp-")
	})
	// The hub makes a namespace for a ManagedCluster that has none.
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int {
		return strings.Compare(fmt.Sprint(b.GetKind() == "Namespace"), fmt.Sprint(a.GetKind() == "Namespace"))
	})
	for _, object := range objects {
		resource := e.Hub.Resource(object.GetAPIVersion()+"/"+object.GetKind(), object.GetNamespace())
		var err error
		if strings.HasPrefix(object.GetNamespace(), "ztp-") {
			require.NoError(t, unstructured.SetNestedField(object.Object, "fleet:/"+object.GetKind()+":"+object.GetName(), "metadata", "annotations", "argocd.argoproj.io/tracking-id"))
			_, err = resource.Apply(t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "argocd-controller"})
		} else {
			require.NoError(t, unstructured.SetNestedField(object.Object, "fleet", "metadata", "labels", "app.kubernetes.io/instance"))
			applied, _ := json.Marshal(object)
			require.NoError(t, unstructured.SetNestedField(object.Object, string(applied), "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"))
			_, err = resource.Create(t.Context(), object, metav1.CreateOptions{FieldManager: "argocd-controller"})
		}
		require.NoError(t, err, "%s %s", object.GetKind(), object.GetName())
	}
	return objects
}

// identities returns the UID and the generation of each of the objects.
func identities(t *testing.T, e h.Env, objects []*unstructured.Unstructured) map[string]string {
	t.Helper()
	name := func(o *unstructured.Unstructured) string {
		return o.GetKind() + " " + o.GetNamespace() + "/" + o.GetName()
	}
	found, kinds := map[string]string{}, map[string]bool{}
	for _, object := range objects {
		found[name(object)], kinds[object.GetKind()] = "missing", true
	}
	for kind := range maps.Keys(kinds) {
		for _, live := range e.Hub.List(t, kind, "") {
			if found[name(live.Unstructured)] != "" {
				found[name(live.Unstructured)] = fmt.Sprint(live.GetUID(), " ", live.GetGeneration())
			}
		}
	}
	return found
}

func listed(t *testing.T, e h.Env, kind string) map[string]contract.Summary {
	t.Helper()
	units := map[string]contract.Summary{}
	for _, unit := range h.Decode[[]contract.Summary](t, e.Run(t, kind, "list", "-o", "json").OK(t).Stdout) {
		units[unit.Name] = unit
	}
	return units
}

func awaitSitesIn(t *testing.T, e h.Env, phase contract.Phase, want int) {
	t.Helper()
	h.AwaitCount(t, "the sites "+string(phase), want, func() int {
		return len(h.Decode[[]contract.Summary](t, e.Get(t, "/api/v1/sites?phase="+string(phase)).Body))
	})
}

func TestFleetIsTakenOverFromArgoCDWithNothingChanged(t *testing.T) {
	t.Parallel()
	fleet := 50
	if testing.Short() {
		fleet = 8
	}
	e := h.Start(t, h.Options{})
	e.Stop(t)
	var sites []h.Site
	for i := range fleet {
		sites = append(sites, h.Site{Name: fmt.Sprintf("cell-%02d", i), Labels: map[string]string{"rack": "a", "half": fmt.Sprint(i % 2)}})
		e.Repo.Add(t, sites[i])
	}
	set := h.Set{Name: "base", Site: sites[0].Name, Policies: []h.Policy{{Name: "first", Wave: 1}, {Name: "second", Wave: 2}}}
	edited, forgotten, planned := h.Site{Name: "edited"}, h.Site{Name: "forgotten"}, h.Site{Name: "planned", ImageSet: "next"}
	e.Repo.Add(t, set, edited, forgotten)
	e.Hub.Apply(t, h.Documents(h.CRD("argoproj.io", "v1alpha1", "Application"), h.Namespace("gitops")))
	objects := applyAsArgoCD(t, e)
	for _, site := range append(sites, edited, forgotten) {
		e.Hub.Await(t, "ManagedCluster", "", site.Name, labelled("openshiftVersion", "4.18.20"))
		e.Hub.Patch(t, "ManagedCluster", "", site.Name, `{"metadata":{"labels":{"ztp-done":""}}}`)
	}
	e.Hub.Apply(t, `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: fleet, namespace: gitops}, spec: {syncPolicy: {automated: {prune: true}}}}`)
	edited.Labels = map[string]string{"tier": "gold"}
	e.Repo.Remove(t, forgotten.Name)
	e.Repo.Add(t, edited, planned)
	e.Repo.Push(t, "The fleet as it is")
	before, mark := identities(t, e, objects), e.Proxy.Mark()

	e.ServeWith(t, "--observe")
	e.Run(t, "sync", "--wait").OK(t)
	seen := listed(t, e, "site")
	require.Len(t, seen, fleet+3)
	for _, site := range sites {
		require.Equal(t, contract.Identical, seen[site.Name].Observation, seen[site.Name].Message)
	}
	require.Equal(t, contract.Identical, listed(t, e, "policyset")[set.ID().Name].Observation)
	require.Equal(t, "differs: ManagedCluster edited: metadata.labels.tier differs", seen[edited.Name].Message)
	require.Equal(t, contract.OnlyOnHub, seen[forgotten.Name].Observation)
	require.Equal(t, contract.OnlyInGit, seen[planned.Name].Observation)
	require.Contains(t, e.Run(t, "site", "adopt", sites[0].Name).Exits(t, 1).Output(), "only observes")
	e.Stop(t)
	e.Proxy.RequireNone(t, mark, func(r h.Request) bool { return h.Writes(r) || r.DryRun || r.Status == 403 })

	e.Repo.Remove(t, planned.Name)
	e.Repo.Push(t, "Not yet")
	e.Serve(t)
	awaitSitesIn(t, e, contract.Blocked, fleet+1)
	e.Await(t, set.ID(), contract.Blocked, h.Says("Argo CD application fleet", "ztpflow policyset adopt"))
	require.Contains(t, e.Run(t, "site", "adopt", sites[0].Name).Exits(t, 1).Output(), "Application gitops/fleet could still change or delete its objects: remove its spec.syncPolicy.automated")
	e.Proxy.RequireNone(t, mark, h.Writes, h.Not(inOwnNamespace))

	e.Hub.Patch(t, applicationKind, "gitops", "fleet", `{"spec":{"syncPolicy":null}}`)
	require.Contains(t, e.Run(t, "site", "adopt", "edited", "--dry-run").OK(t).Stdout, "metadata.labels.tier differs")
	require.Equal(t, contract.Blocked, e.Status(t, contract.Site("edited")).Phase)
	e.Run(t, "site", "adopt", "--selector", "half=0").OK(t)
	awaitSitesIn(t, e, contract.Ready, fleet/2)
	require.Contains(t, e.Run(t, "site", "adopt", "--all").OK(t).Stdout, "edited: adopted, and paused: ManagedCluster edited: metadata.labels.tier differs")
	e.Run(t, "resources", "adopt", "--all").OK(t)
	e.Run(t, "policyset", "adopt", set.ID().Name).OK(t)
	awaitSitesIn(t, e, contract.Ready, fleet+1)
	e.Await(t, set.ID(), contract.Ready)
	require.Equal(t, before, identities(t, e, objects))
	e.Proxy.RequireNone(t, mark, h.Writes, h.Not(inOwnNamespace), func(r h.Request) bool { return r.Verb != "apply" && r.Verb != "patch" || r.Status == 201 })
	require.NotContains(t, e.Hub.Record(t, sites[0].Name, "events"), "enforced")
	for _, cluster := range e.Hub.List(t, "ManagedCluster", "") {
		require.Contains(t, cluster.GetLabels(), "ztp-done")
		require.Equal(t, cluster.GetName() == forgotten.Name, strings.Contains(cluster.String(), "argocd-controller"), cluster.GetName())
		require.NotContains(t, cluster.GetLabels(), "tier")
	}

	delete(sites[1].Labels, "rack")
	e.Repo.Land(t, sites[1])
	require.NotContains(t, e.Hub.Get(t, "ManagedCluster", "", sites[1].Name).GetLabels(), "rack")

	// The pause outlives Temporal's data, so even that loss changes nothing.
	e.Stop(t)
	mark = e.Proxy.Mark()
	e.LoseData(t)
	e.Serve(t)
	awaitSitesIn(t, e, contract.Ready, fleet+1)
	e.Await(t, set.ID(), contract.Ready)
	e.Proxy.RequireNone(t, mark, h.Writes)
	e.Run(t, "site", "resume", edited.Name).OK(t)
	e.Hub.Await(t, "ManagedCluster", "", edited.Name, labelled("tier", "gold"))
}
