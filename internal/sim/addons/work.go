package addons

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	workManager   = "work-agent"
	workFinalizer = "cluster.open-cluster-management.io/manifest-work-cleanup"
	// reapplySteps is the time after which the agent applies a work again, though nothing has changed.
	reapplySteps = 100
)

type work struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Workload struct {
			Manifests []map[string]any `json:"manifests"`
		} `json:"workload"`
		Deletion struct {
			Policy    string `json:"propagationPolicy"`
			Selective struct {
				Rules []identifier `json:"orphaningRules"`
			} `json:"selectivelyOrphans,omitzero"`
		} `json:"deleteOption"`
		Configs []manifestConfig `json:"manifestConfigs,omitempty"`
	} `json:"spec"`
	Status workStatus `json:"status"`
}

type identifier struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func identify(manifest *unstructured.Unstructured) identifier {
	resource, _ := meta.UnsafeGuessKindToResource(manifest.GroupVersionKind())
	return identifier{resource.Group, resource.Resource, manifest.GetNamespace(), manifest.GetName()}
}

type manifestConfig struct {
	Of       identifier `json:"resourceIdentifier"`
	Strategy struct {
		Type string `json:"type"`
	} `json:"updateStrategy"`
	Feedback []feedbackRule `json:"feedbackRules,omitempty"`
}

type workStatus struct {
	Conditions world.Conditions `json:"conditions,omitempty"`
	Resources  struct {
		Manifests []manifestStatus `json:"manifests,omitempty"`
	} `json:"resourceStatus"`
}

type manifestStatus struct {
	Of         resourceMeta     `json:"resourceMeta"`
	Conditions world.Conditions `json:"conditions"`
	Feedback   struct {
		Values []feedbackValue `json:"values,omitempty"`
	} `json:"statusFeedback"`
}

type resourceMeta struct {
	Ordinal   int    `json:"ordinal"`
	Kind      string `json:"kind"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// delivery is what the agent remembers of a work. Only the work's own passes use it.
type delivery struct {
	of         types.UID
	generation int64
	system     int
	at, readAt time.Time
	manifests  []*unstructured.Unstructured
	// refusals has an error or nil for each of the manifests.
	refusals []error
}

func (w *work) configOf(manifest *unstructured.Unstructured) manifestConfig {
	if i := slices.IndexFunc(w.Spec.Configs, func(c manifestConfig) bool { return c.Of == identify(manifest) }); i >= 0 {
		return w.Spec.Configs[i]
	}
	return manifestConfig{}
}

func (w *work) orphans(manifest *unstructured.Unstructured) bool {
	deletion := w.Spec.Deletion
	return deletion.Policy == "Orphan" || w.configOf(manifest).Strategy.Type == readOnly ||
		deletion.Policy == "SelectivelyOrphan" && slices.Contains(deletion.Selective.Rules, identify(manifest))
}

func (h *hub) deliveryOf(w *work) *delivery {
	known, _ := h.deliveries.Load(w.Key())
	if d, ok := known.(*delivery); ok && d.of == w.UID {
		return d
	}
	d := &delivery{of: w.UID}
	h.deliveries.Store(w.Key(), d)
	return d
}

func (h *hub) reconcileWork(ctx context.Context, p *engine.Pass, w *work) error {
	site := w.Namespace
	cluster, fault := h.ManagedClusters.Get("", site), h.Fault(site, world.FaultWork)
	switch heard := h.connected(site) && fault != "ignored"; {
	case w.Deleting() && heard:
		h.prune(w, h.deliveryOf(w), nil)
		h.owned.set(site, appliedWork{h.World, w.Name}, nil)
		fallthrough
	case w.Deleting() && cluster == nil:
		// Without the spoke's help, the hub takes the finalizer off when it detaches the cluster.
		h.deliveries.Delete(w.Key())
		return h.works.RemoveFinalizers(ctx, w, workFinalizer)
	case cluster != nil && cluster.Deleting():
		return h.works.Delete(ctx, w)
	case !heard:
		return nil
	case !w.HasFinalizer(workFinalizer):
		return h.works.AddFinalizers(ctx, w, workFinalizer)
	case h.Several() && w.Name == klusterletWork(site):
		return h.deliverKlusterlet(ctx, p, w)
	}
	d := h.deliveryOf(w)
	if d.generation != w.Generation || d.system != h.Spokes.System(site).ID || time.Since(d.at) >= reapplySteps*h.Step {
		if !h.deliver(w, d, fault == "refused") {
			p.Requeue(1)
			return nil
		}
	}
	p.Requeue(max(reapplySteps-int(time.Since(d.at)/h.Step), 1))
	status := w.statusAfter(d)
	h.feedBack(p, w, d, status.Resources.Manifests)
	return engine.SetStatus(ctx, h.works, w, w.Status, status)
}

// deliver applies every manifest, and reports whether the spoke's API answered.
func (h *hub) deliver(w *work, d *delivery, refused bool) bool {
	site := w.Namespace
	next := delivery{of: w.UID, generation: w.Generation, system: h.Spokes.System(site).ID, at: time.Now(), readAt: d.readAt}
	for _, content := range w.Spec.Workload.Manifests {
		manifest := &unstructured.Unstructured{Object: content}
		strategy := w.configOf(manifest).Strategy.Type
		live, err := h.Spokes.Delivered(site, manifest)
		switch {
		case errors.Is(err, spokes.ErrAway):
			return false
		case refused:
			err = errors.New(`admission webhook "guard.example.com" denied the request`)
		case err == nil && strategy != readOnly && (strategy != "CreateOnly" || live == nil):
			err = h.Spokes.Deliver(site, manifest)
		}
		next.manifests, next.refusals = append(next.manifests, manifest), append(next.refusals, err)
	}
	h.prune(w, d, next.manifests)
	h.owned.set(site, appliedWork{h.World, w.Name}, slices.DeleteFunc(slices.Clone(next.manifests), w.orphans))
	*d = next
	return true
}

// prune deletes what the last delivery had, unless it is kept or orphaned.
func (h *hub) prune(w *work, d *delivery, kept []*unstructured.Unstructured) {
	for _, old := range d.manifests {
		if !w.orphans(old) && !slices.ContainsFunc(kept, func(m *unstructured.Unstructured) bool { return identify(m) == identify(old) }) {
			h.Spokes.Withdraw(w.Namespace, old)
		}
	}
}

// statusAfter keeps the last feedback, which outlasts an edit.
func (w *work) statusAfter(d *delivery) (status workStatus) {
	applied := world.True("Applied", "AppliedManifestWorkComplete", "Apply manifest work complete")
	for i, manifest := range d.manifests {
		of := resourceMeta{i, manifest.GetKind(), identify(manifest).Resource, manifest.GetNamespace(), manifest.GetName()}
		one := manifestStatus{Of: of}
		if before := w.Status.Resources.Manifests; i < len(before) && before[i].Of == one.Of {
			one = before[i]
		}
		condition := world.True("Applied", "AppliedManifestComplete", "Apply manifest complete")
		if err := d.refusals[i]; err != nil {
			condition = world.False("Applied", "AppliedManifestFailed", "Failed to apply manifest: "+err.Error())
			applied.Status = metav1.ConditionFalse
			applied.Reason, applied.Message = "AppliedManifestWorkFailed", "Failed to apply manifest work"
		}
		one.Conditions = one.Conditions.With(condition)
		status.Resources.Manifests = append(status.Resources.Manifests, one)
	}
	applied.ObservedGeneration = d.generation
	status.Conditions = w.Status.Conditions.With(applied)
	return status
}
