package spokes

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/fnv"
	"net/http"
	"reflect"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var errConflict = errors.New("the object has been modified; read it again and retry")

// stamped sets an object's resourceVersion to a hash of its content.
func stamped(o object) object {
	meta := &o.head().Metadata
	meta.ResourceVersion = ""
	hash := fnv.New32a()
	_ = json.NewEncoder(hash).Encode(o) // A hash takes every write.
	meta.ResourceVersion = strconv.FormatUint(uint64(hash.Sum32()), 10)
	return o
}

// patch applies a merge patch to what a client may write: the spec, the data and the annotations.
func patch(o object, contentType string, body []byte) answer {
	if own, is := o.(*plain); is && own.Kind == namespaces.kind && contentType == applyPatch {
		return encoded(http.StatusOK, stamped(o))
	}
	if contentType != mergePatch {
		return onlyMergePatches()
	}
	var err error
	var refusal string
	switch o := o.(type) {
	case *clusterVersion:
		err = merge(o, body, func(next *clusterVersion) bool {
			want := next.Spec.DesiredUpdate
			if want != nil && want.Architecture != "" && want.Image != "" {
				refusal = "spec.desiredUpdate: Invalid value: cannot set both Architecture and Image"
			}
			return refusal == "" && replace(&o.Spec, next.Spec)
		})
	case *imageBasedUpgrade:
		refusal, err = patchIBU(o, body)
	case *machineConfigPool:
		err = merge(o, body, func(next *machineConfigPool) bool { return replace(&o.Spec.Paused, next.Spec.Paused) })
	case *subscription:
		err = merge(o, body, func(next *subscription) bool { return replace(&o.Spec, next.Spec) })
	case *installPlan:
		err = merge(o, body, func(next *installPlan) bool { return replace(&o.Spec.Approved, next.Spec.Approved) })
	case *configMap:
		if o.Metadata.Name != "admin-acks" {
			return controlled()
		}
		err = merge(o, body, func(next *configMap) bool { return replace(&o.Data, next.Data) })
	default:
		return controlled()
	}
	switch {
	case refusal != "":
		return invalid(refusal)
	case errors.Is(err, errConflict):
		return failure(http.StatusConflict, metav1.StatusReasonConflict, err.Error())
	case err != nil:
		return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	return encoded(http.StatusOK, stamped(o))
}

func onlyMergePatches() answer {
	const message = "a simulated spoke takes merge patches (kubectl patch --type merge)"
	return failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType, message)
}

func controlled() answer {
	return failure(http.StatusForbidden, metav1.StatusReasonForbidden, "only the simulated controllers write this object")
}

// merge hands a patched copy of o to adopt, which reports whether it changed the spec.
func merge[T any](o object, body []byte, adopt func(next *T) bool) error {
	before, err := json.Marshal(stamped(o))
	if err != nil {
		return err
	}
	after, err := jsonpatch.MergePatch(before, body)
	if err != nil {
		return err
	}
	var next T
	strict := json.NewDecoder(bytes.NewReader(after))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&next); err != nil {
		return err
	}
	var patched header
	if err := json.Unmarshal(after, &patched); err != nil {
		return err
	}
	meta := &o.head().Metadata
	if patched.Metadata.ResourceVersion != meta.ResourceVersion {
		return errConflict
	}
	meta.Annotations = patched.Metadata.Annotations
	if adopt(&next) {
		meta.Generation++
	}
	return nil
}

func replace[T any](field *T, value T) (changed bool) {
	changed = !reflect.DeepEqual(*field, value)
	*field = value
	return changed
}
