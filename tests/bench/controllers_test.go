package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// The sandbox's controllers would cost more than ztpflow does. These do only what it waits for, and take their time.

// later runs a controller's work after a delay, unless the rig has ended.
func (r *rig) later(delay time.Duration, work func()) {
	time.AfterFunc(delay, func() {
		if r.watching.Err() == nil {
			work()
		}
	})
}

func (r *rig) answered(_ *unstructured.Unstructured, err error) {
	if r.played.Add(1); r.watching.Err() == nil {
		assert.NoError(r.b, err)
	}
}

func (r *rig) patch(hub *h.Hub, kind, namespace, name, body string, subresources ...string) {
	r.answered(hub.Resource(kind, namespace).Patch(r.watching, name, types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresources...))
}

// preparing is how long a site's workflow sees its install in the stage before the installer starts.
const preparing = 5 * time.Second

// playInstaller has each install succeed once its ManagedCluster exists and installing, if set, has returned.
func (r *rig) playInstaller(installing func(site string)) {
	const condition = `{"status":{"conditions":[{"type":%q,"status":%q,"reason":%q,"message":"","lastTransitionTime":"2030-01-01T00:00:00Z"}]}}`
	for _, hub := range r.Hubs {
		r.watchOn(hub.Hub, clusters, func(before, after *metav1.PartialObjectMetadata) {
			if before != nil {
				return
			}
			name := after.Name
			r.later(0, func() {
				if installing != nil {
					time.Sleep(preparing)
					r.patch(hub.Hub, "AgentClusterInstall", name, name, fmt.Sprintf(condition, "Completed", "False", "InstallationInProgress"), "status")
					installing(name)
				}
				available := fmt.Sprintf(condition, "ManagedClusterConditionAvailable", "True", "ManagedClusterAvailable")
				r.patch(hub.Hub, "ManagedCluster", "", name, available, "status")
				r.patch(hub.Hub, "ClusterDeployment", name, name, `{"spec":{"installed":true}}`)
			})
		})
	}
}

// propagator copies one set's policies to the clusters, and has each comply a second after a binding enforces it there.
type propagator struct {
	*rig
	namespace string
	roots     []*h.Object
	// templates has the name of each root's one template.
	templates map[string]string
	// steps orders the writes to each replica.
	steps sync.Map

	mu sync.Mutex
	// turns, if set, holds the clusters back. It lets one comply for each value, and all once it is closed.
	turns <-chan struct{}
	// verdicts has each root's, by cluster.
	verdicts map[string]map[string]string
	// policyOf and sitesOf have the enforcing bindings and their placements, by the name that they share.
	policyOf map[string]string
	sitesOf  map[string][]string
	enforced map[string]sets.Set[replica]
	tally
}

type replica struct{ site, policy string }

type tally struct {
	// reconciles are those that ACM's propagator would queue: one for each change of a decision, and one for
	// every cluster when a binding is deleted.
	bindings, reconciles int
	began, ended         []time.Time
}

// statusInterval is how often a root's status, which lists every cluster, is written.
const statusInterval = 10 * time.Second

func (r *rig) playPropagator(set h.Set) *propagator {
	p := &propagator{
		rig: r, namespace: set.NS(), roots: r.Hub.List(r.b, "Policy", set.NS()), verdicts: map[string]map[string]string{},
		policyOf: map[string]string{}, sitesOf: map[string][]string{}, enforced: map[string]sets.Set[replica]{},
		templates: map[string]string{},
	}
	require.Len(r.b, p.roots, len(set.Policies))
	for i, root := range p.roots {
		p.verdicts[root.GetName()] = map[string]string{}
		p.templates[root.GetName()] = kube.StringAt(kube.TemplatesOf(root.Unstructured)[0], "metadata", "name")
		r.later(statusInterval*time.Duration(i)/time.Duration(len(p.roots)), func() { p.sumUp(root.GetName(), nil) })
	}
	p.follow(bindings, func(name string, binding *unstructured.Unstructured) {
		_, known := p.policyOf[name]
		switch {
		case binding == nil && known:
			delete(p.policyOf, name)
			p.reconciles += len(p.verdicts[p.roots[0].GetName()])
		case binding != nil && binding.Object["bindingOverrides"] != nil:
			if p.policyOf[name] = kube.StringAt(kube.MapsAt(binding.Object, "subjects")[0], "name"); !known {
				p.bindings++
			}
		}
	})
	p.follow(rules, func(name string, rule *unstructured.Unstructured) {
		if delete(p.sitesOf, name); rule != nil {
			for _, term := range kube.MapsAt(rule.Object, "spec", "clusterSelector", "matchExpressions") {
				p.sitesOf[name], _, _ = unstructured.NestedStringSlice(term, "values")
			}
		}
	})
	return p
}

func (p *propagator) follow(resource schema.GroupVersionResource, note func(name string, object *unstructured.Unstructured)) {
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(p.Hub.Config()), resource, p.namespace, 0, nil, nil)
	follow(p.rig, informer.Informer(), func(before, after *unstructured.Unstructured) {
		if before == nil {
			before = after
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		note(before.GetName(), after)
		p.propagate(before.GetName())
	})
}

func (p *propagator) propagate(name string) {
	was, is := p.enforced[name], sets.New[replica]()
	for _, site := range p.sitesOf[name] {
		if _, placed := p.verdicts[p.policyOf[name]][site]; placed {
			is.Insert(replica{site, p.policyOf[name]})
		}
	}
	p.enforced[name] = is
	for at := range was.Difference(is) {
		p.reconciles, p.ended = p.reconciles+1, append(p.ended, time.Now())
		p.write(at, nil, 0, `{"spec":{"remediationAction":"inform"}}`)
	}
	for at := range is.Difference(was) {
		p.reconciles, p.began = p.reconciles+1, append(p.began, time.Now())
		p.write(at, nil, 0, `{"spec":{"remediationAction":"enforce"}}`)
		p.write(at, p.turns, time.Second, fmt.Sprintf(`{"status":{"compliant":"Compliant","details":[{"compliant":"Compliant","templateMeta":{"name":%q},
			"history":[{"eventName":"e%d","message":"Compliant; notification - as specified"}]}]}}`, p.templates[at.policy], time.Now().UnixNano()), "status")
		p.verdicts[at.policy][at.site] = kube.Compliant
	}
}

// write patches a replica, some time after the write before it and after its turn.
func (p *propagator) write(at replica, turns <-chan struct{}, delay time.Duration, body string, subresources ...string) {
	done := make(chan struct{})
	last, waits := p.steps.Swap(at, done)
	go func() {
		if waits {
			<-last.(chan struct{})
		}
		if turns != nil {
			<-turns
		}
		p.later(delay, func() {
			p.patch(p.Hub, "Policy", at.site, p.namespace+"."+at.policy, body, subresources...)
			close(done)
		})
	}()
}

// place copies every policy to a cluster.
func (p *propagator) place(site string) {
	for _, root := range p.roots {
		name := p.namespace + "." + root.GetName()
		copied := kube.NewObject(kube.Ref(kube.Policy, site, name))
		copied.Object["spec"] = root.Object["spec"]
		copied.SetAnnotations(root.GetAnnotations())
		copied.SetLabels(map[string]string{kube.LabelRootPolicy: name})
		p.mu.Lock()
		p.verdicts[root.GetName()][site] = kube.NonCompliant
		p.mu.Unlock()
		p.answered(p.Hub.Resource("Policy", site).Create(p.watching, copied, metav1.CreateOptions{}))
	}
}

func (p *propagator) sumUp(root string, written map[string]string) {
	p.mu.Lock()
	verdicts := maps.Clone(p.verdicts[root])
	p.mu.Unlock()
	if !maps.Equal(verdicts, written) {
		var entries []map[string]string
		for _, site := range slices.Sorted(maps.Keys(verdicts)) {
			entries = append(entries, map[string]string{"clustername": site, "clusternamespace": site, "compliant": verdicts[site]})
		}
		text, _ := json.Marshal(entries)
		p.patch(p.Hub, "Policy", p.namespace, root, fmt.Sprintf(`{"status":{"status":%s}}`, text), "status")
	}
	p.later(statusInterval, func() { p.sumUp(root, verdicts) })
}

// holdBack has the clusters wait for their turns from now on.
func (p *propagator) holdBack() chan<- struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	turns := make(chan struct{})
	p.turns = turns
	return turns
}

func (p *propagator) tallied() tally {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.tally
}
