package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const finalizerArgoCascade = "resources-finalizer.argocd.argoproj.io"

// trackingMarks are what other tools leave on the objects that they apply.
var trackingMarks = [][]string{
	{"metadata", "labels", kube.LabelArgoInstance}, {"metadata", "annotations", kube.AnnotationArgoTracking},
	{"metadata", "labels", kube.LabelFluxName}, {"metadata", "labels", kube.LabelFluxNamespace},
	{"metadata", "annotations", kube.AnnotationLastApplied},
}

// tracker is an Argo CD Application, whose marks give no namespace, or a Flux Kustomization.
type tracker contract.ObjectRef

func (t tracker) String() string {
	if t.ObjectKind == kube.FluxKustomization {
		return fmt.Sprintf("Flux Kustomization %s/%s", t.Namespace, t.Name)
	}
	return "Argo CD application " + t.Name
}

// foreignMark returns a mark of the live object, unless Git has it too, or had it.
func foreignMark(desired, live *unstructured.Unstructured, path ...string) string {
	mark := kube.StringAt(live.Object, path...)
	if mark == "" || mark == kube.StringAt(desired.Object, path...) || kube.OurFields(live).Has(path...) {
		return ""
	}
	return mark
}

// trackersOf returns the other tools that count a live object as theirs.
func trackersOf(desired, live *unstructured.Unstructured) (trackers []tracker) {
	if live == nil {
		return nil
	}
	byID, _, _ := strings.Cut(foreignMark(desired, live, "metadata", "annotations", kube.AnnotationArgoTracking), ":")
	for _, name := range []string{byID, foreignMark(desired, live, "metadata", "labels", kube.LabelArgoInstance)} {
		if name != "" {
			trackers = kube.AppendNew(trackers, tracker(kube.Ref(kube.Application, "", name)))
		}
	}
	if name := foreignMark(desired, live, "metadata", "labels", kube.LabelFluxName); name != "" {
		trackers = append(trackers, tracker(kube.Ref(kube.FluxKustomization, live.GetLabels()[kube.LabelFluxNamespace], name)))
	}
	return trackers
}

// threatOf says how a tracker could still undo or delete what it applied, and what to change. It is
// empty for one that is idle, or is not on this hub.
func threatOf(ctx context.Context, hub *kube.Client, t tracker) (why string, err error) {
	if t.ObjectKind == kube.FluxKustomization {
		why, err = fluxThreat(ctx, hub, t)
	} else {
		why, err = argoThreat(ctx, hub, t)
	}
	switch {
	case kube.IsMissingAPI(err):
		return "", nil
	case apierrors.IsForbidden(err):
		api := contract.ObjectRef{ObjectKind: t.ObjectKind}
		return fmt.Sprintf("nothing shows that %s is idle; give ztpflow the rights to get and list %s", t, api), nil
	default:
		return why, err
	}
}

func fluxThreat(ctx context.Context, hub *kube.Client, t tracker) (string, error) {
	object, err := hub.Fetch(ctx, contract.ObjectRef(t))
	if object == nil || kube.ValueAt(object.Object, "spec", "suspend") == true && kube.ValueAt(object.Object, "spec", "prune") != true {
		return "", err
	}
	return t.String() + " could still change or delete its objects: set its spec.suspend to true and its spec.prune to false", nil
}

func argoThreat(ctx context.Context, hub *kube.Client, t tracker) (string, error) {
	applications, err := hub.ListMetadata(ctx, kube.Application, "", "")
	if err != nil {
		return "", err
	}
	// An application outside Argo CD's own namespace is marked as <namespace>_<name>, and a label cuts that short.
	named := func(name string) bool {
		return name == t.Name || len(t.Name) == kube.MaxNameLength && strings.HasPrefix(name, t.Name)
	}
	for _, listed := range applications {
		if !named(listed.Name) && !named(listed.Namespace+"_"+listed.Name) {
			continue
		}
		application, err := hub.Fetch(ctx, listed.Ref())
		if err != nil {
			return "", err
		}
		if changes := changesToIdle(application); len(changes) > 0 {
			fix := strings.Join(changes, ", and ")
			return fmt.Sprintf("Argo CD's %s could still change or delete its objects: %s", listed.Ref(), fix), nil
		}
	}
	return "", nil
}

// changesToIdle lists what must change in an Application before it leaves its objects alone.
func changesToIdle(application *unstructured.Unstructured) (changes []string) {
	if application == nil {
		return nil
	}
	automated, _ := kube.ValueAt(application.Object, "spec", "syncPolicy", "automated").(map[string]any)
	// With neither of these it still applies each new commit, and so would bring a deprovisioned site back.
	on := slices.DeleteFunc([]string{"prune", "selfHeal"}, func(key string) bool { return automated[key] != true })
	if automated != nil && automated["enabled"] != false {
		changes = append(changes, "remove its spec.syncPolicy.automated, which has "+cmp.Or(strings.Join(on, " and "), "syncing")+" on")
	}
	for _, finalizer := range application.GetFinalizers() {
		if strings.HasPrefix(finalizer, finalizerArgoCascade) {
			changes = append(changes, "remove its finalizer "+finalizer+", with which deleting it deletes them all")
		}
	}
	if application.Object["operation"] != nil {
		changes = append(changes, "let its running sync end")
	}
	for _, owner := range application.GetOwnerReferences() {
		if owner.Kind == "ApplicationSet" && len(changes) > 0 {
			changes = append(changes, "do so in ApplicationSet "+owner.Name+", which would undo an edit")
		}
	}
	return changes
}
