package apply

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// application is what adoption needs to know of an Argo CD Application.
type application struct {
	at contract.ObjectRef
	// changes are what must change before it leaves its objects alone.
	changes []string
	// lists are the unit's objects that its status.resources has.
	lists []resourceID
}

// resourceID names an object as status.resources does, whatever the version of its API.
type resourceID struct{ group, kind, namespace, name string }

func resourceIDOf(at contract.ObjectRef) resourceID {
	return resourceID{kube.GroupOf(at.ObjectKind), at.Kind, at.Namespace, at.Name}
}

// readApplications lists the hub's applications, and notes which of them count any of the objects as theirs.
func readApplications(ctx context.Context, hub *kube.Client, objects map[resourceID]bool) (all []application, err error) {
	err = hub.Each(ctx, kube.Application, "", "", func(object *unstructured.Unstructured) {
		app := application{at: kube.Ref(kube.Application, object.GetNamespace(), object.GetName()), changes: changesToIdle(object)}
		resources, _ := kube.ValueAt(object.Object, "status", "resources").([]any)
		for _, resource := range resources {
			fields, _ := resource.(map[string]any)
			text := func(key string) string { return kube.StringAt(fields, key) }
			if id := (resourceID{text("group"), text("kind"), text("namespace"), text("name")}); objects[id] {
				app.lists = append(app.lists, id)
			}
		}
		all = append(all, app)
	})
	return all, err
}

// markedAs reports whether a mark with that value is the application's. One outside Argo CD's own namespace
// is marked as <namespace>_<name>, and a label cuts that short.
func (a application) markedAs(value string) bool {
	named := func(name string) bool {
		return name == value || len(value) == kube.MaxNameLength && strings.HasPrefix(name, value)
	}
	return named(a.at.Name) || named(a.at.Namespace+"_"+a.at.Name)
}

// ownLabels returns the labels, under any key, by which the applications that list a unit track one of its objects.
func ownLabels(applications []application, p pair) (paths [][]string) {
	if p.live == nil {
		return nil
	}
	var byArgo kube.Fields
	for _, entry := range p.live.GetManagedFields() {
		if kube.IsArgoManager(entry) {
			byArgo = append(byArgo, kube.FieldsOf(&entry)...)
		}
	}
	for _, key := range byArgo.Keys("metadata", "labels") {
		path := []string{"metadata", "labels", key}
		for _, app := range applications {
			if len(app.lists) > 0 && app.markedAs(foreignMark(p.desired, p.live, path...)) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
