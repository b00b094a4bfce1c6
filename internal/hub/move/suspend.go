package move

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const (
	// annotationBefore has, as JSON, what each annotation was before a move changed it. One that was not there is null.
	annotationBefore = "ztpflow.io/before-move"
	// annotationCopy marks what a move has created on the new hub, and a rollback may so delete.
	annotationCopy = "ztpflow.io/copied-by-move"
	// ours is the value of the marks that count with any. The assisted installer lifts a pause that has its own.
	ours = "ztpflow-move"

	annotationHivePause  = "hive.openshift.io/reconcile-pause"
	annotationHostStatus = "baremetalhost.metal3.io/status"
	annotationConfig     = "agent.open-cluster-management.io/klusterlet-config"
	annotationNoImport   = "import.open-cluster-management.io/disable-auto-import"
	// labelRestored makes the image-based installer wait for the status, where it would install again.
	labelRestored = "velero.io/restore-name"
)

// annotations has nil for one that is to be absent.
type annotations map[string]*string

// pauses keep each hub's controllers from acting on a cluster's machines.
var pauses = map[contract.ObjectKind]annotations{
	kube.Host:              {kube.AnnotationPaused: new(ours)},
	kube.ClusterDeployment: {annotationHivePause: new("true")},
	kube.ClusterInstance:   {kube.AnnotationInstancePaused: new(ours)},
}

// pausesOfCopy come on top. The assisted installer lifts any pause from a host that has the status annotation and no status.
var pausesOfCopy = map[contract.ObjectKind]annotations{
	kube.Host:           {annotationHostStatus: nil},
	kube.ManagedCluster: {annotationNoImport: new(ours)},
}

func (a annotations) setOn(o object) {
	for key, value := range a {
		if value == nil {
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", key)
		} else {
			kube.SetAnnotation(o, key, *value)
		}
	}
}

func before(o object) (annotations, error) {
	was := annotations{}
	if text, changed := o.GetAnnotations()[annotationBefore]; changed && (json.Unmarshal([]byte(text), &was) != nil || was == nil) {
		return nil, fmt.Errorf("the annotation %s of %s cannot be read; put back what it was", annotationBefore, refOf(o))
	}
	return was, nil
}

// suspend changes annotations so that resume can undo it.
func suspend(o object, changes annotations) error {
	was, err := before(o)
	if err != nil || len(changes) == 0 {
		return err
	}
	for key := range changes {
		if _, noted := was[key]; noted {
			continue
		}
		was[key] = nil
		if value, set := o.GetAnnotations()[key]; set {
			was[key] = &value
		}
	}
	text, err := json.Marshal(was)
	changes.setOn(o)
	kube.SetAnnotation(o, annotationBefore, string(text))
	return err
}

// resume takes all of a move's marks off an object.
func resume(o object) error {
	was, err := before(o)
	if err != nil {
		return err
	}
	if len(was) > 0 && kindOf(o) == kube.ManagedCluster {
		if err := accept(o, true); err != nil {
			return err
		}
	}
	was[annotationBefore], was[annotationCopy] = nil, nil
	if was.setOn(o); o.GetLabels()[labelRestored] == ours {
		unstructured.RemoveNestedField(o.Object, "metadata", "labels", labelRestored)
	}
	return nil
}

func accept(cluster object, accepted bool) error {
	return unstructured.SetNestedField(cluster.Object, accepted, "spec", "hubAcceptsClient")
}

func isCopy(o object) bool { return o.GetAnnotations()[annotationCopy] != "" }
