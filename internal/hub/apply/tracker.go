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
	{"metadata", "labels", kube.LabelArgoOwnInstance}, {"metadata", "annotations", kube.AnnotationLastApplied},
}

// tracker is an Argo CD Application, whose marks give no namespace, or a Flux Kustomization. It has no name
// if only Argo CD's field manager shows it.
type tracker contract.ObjectRef

func (t tracker) String() string {
	if t.ObjectKind == kube.FluxKustomization {
		return fmt.Sprintf("Flux Kustomization %s/%s", t.Namespace, t.Name)
	}
	if t.Name == "" {
		return "an Argo CD application"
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
	label := func(key string) string { return foreignMark(desired, live, "metadata", "labels", key) }
	for _, name := range []string{byID, label(kube.LabelArgoOwnInstance), label(kube.LabelArgoInstance)} {
		if name != "" {
			trackers = kube.AppendNew(trackers, tracker(kube.Ref(kube.Application, "", name)))
		}
	}
	if len(trackers) == 0 && kube.WrittenByArgo(live) {
		trackers = append(trackers, tracker(kube.Ref(kube.Application, "", "")))
	}
	if name := label(kube.LabelFluxName); name != "" {
		trackers = append(trackers, tracker(kube.Ref(kube.FluxKustomization, live.GetLabels()[kube.LabelFluxNamespace], name)))
	}
	return trackers
}

// threatOf says how a tracker could still undo or delete what it applied, and what to change. It is
// empty for one that is idle, or is not on this hub.
func (a adopter) threatOf(ctx context.Context, t tracker, at contract.ObjectRef) (why string, err error) {
	if t.ObjectKind == kube.FluxKustomization {
		why, err = fluxThreat(ctx, a.hub, t)
	} else {
		var applications []application
		applications, err = a.applications()
		why = argoThreat(applications, t, at)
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

// argoThreat goes by the mark and by status.resources, since a mark may be under an unknown key, or be out of date.
func argoThreat(applications []application, t tracker, at contract.ObjectRef) string {
	for _, app := range applications {
		if len(app.changes) > 0 && (app.markedAs(t.Name) || slices.Contains(app.lists, resourceIDOf(at))) {
			return fmt.Sprintf("Argo CD's %s could still change or delete its objects: %s", app.at, strings.Join(app.changes, ", and "))
		}
	}
	return ""
}

// changesToIdle lists what must change in an Application before it leaves its objects alone.
func changesToIdle(application *unstructured.Unstructured) (changes []string) {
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
