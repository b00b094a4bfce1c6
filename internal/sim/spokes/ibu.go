package spokes

import (
	"net/http"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var imageBasedUpgrades = api{"lca.openshift.io/v1", "imagebasedupgrades", "ImageBasedUpgrade", false}

type stage string

const (
	stageIdle     stage = "Idle"
	stagePrep     stage = "Prep"
	stageUpgrade  stage = "Upgrade"
	stageRollback stage = "Rollback"
)

func (s stage) inProgress() string { return string(s) + "InProgress" }

func (s stage) completed() string { return string(s) + "Completed" }

type imageBasedUpgrade struct {
	header
	Spec   ibuSpec    `json:"spec"`
	Status *ibuStatus `json:"status,omitempty"`
}

type ibuSpec struct {
	Stage          stage         `json:"stage,omitempty"`
	Seed           *seedImageRef `json:"seedImageRef,omitempty"`
	OADPContent    []reference   `json:"oadpContent,omitzero"`
	ExtraManifests []reference   `json:"extraManifests,omitzero"`
	AutoRollback   *struct {
		Timeout int `json:"initMonitorTimeoutSeconds,omitempty"`
	} `json:"autoRollbackOnFailure,omitempty"`
}

type seedImageRef struct {
	Version    string  `json:"version,omitempty"`
	Image      *string `json:"image,omitempty"`
	PullSecret *struct {
		Name string `json:"name"`
	} `json:"pullSecretRef,omitempty"`
}

type ibuStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions"`
	ValidNextStages    []stage            `json:"validNextStages,omitempty"`
	RollbackExpiration string             `json:"rollbackAvailabilityExpiration,omitempty"`
	History            []stageTimes       `json:"history,omitempty"`
}

type stageTimes struct {
	Stage     stage  `json:"stage"`
	Started   string `json:"startTime"`
	Completed string `json:"completionTime,omitempty"`
}

var imagePattern = regexp.MustCompile(`^\S+$`)

// patchIBU refuses what the CRD's schema and rules do.
func patchIBU(o *imageBasedUpgrade, body []byte) (refusal string, err error) {
	annotations := o.Metadata.Annotations
	err = merge(o, body, func(next *imageBasedUpgrade) bool {
		if refusal = next.Spec.malformed(); refusal == "" {
			refusal = o.forbids(next.Spec)
		}
		return refusal == "" && replace(&o.Spec, next.Spec)
	})
	if refusal != "" {
		o.Metadata.Annotations = annotations
	}
	return refusal, err
}

func (s ibuSpec) malformed() string {
	incomplete := func(r reference) bool { return r.Name == "" || r.Namespace == "" }
	switch {
	case !slices.Contains([]stage{"", stageIdle, stagePrep, stageUpgrade, stageRollback}, s.Stage):
		return `spec.stage: Unsupported value: supported values: "Idle", "Prep", "Upgrade", "Rollback"`
	case s.Seed != nil && s.Seed.Image != nil && !imagePattern.MatchString(*s.Seed.Image):
		return "spec.seedImageRef.image: Invalid value: it should not be empty or have a space"
	case s.Seed != nil && s.Seed.PullSecret != nil && s.Seed.PullSecret.Name == "":
		return "spec.seedImageRef.pullSecretRef.name: Required value"
	case slices.ContainsFunc(s.OADPContent, incomplete):
		return "spec.oadpContent: Required value: name and namespace"
	case slices.ContainsFunc(s.ExtraManifests, incomplete):
		return "spec.extraManifests: Required value: name and namespace"
	case s.AutoRollback != nil && s.AutoRollback.Timeout < 0:
		return "spec.autoRollbackOnFailure.initMonitorTimeoutSeconds: Invalid value: it should be greater than or equal to 0"
	}
	return ""
}

func (o *imageBasedUpgrade) forbids(next ibuSpec) string {
	if o.Status == nil {
		return ""
	}
	if next.Stage != o.Spec.Stage && !slices.Contains(o.Status.ValidNextStages, next.Stage) {
		return "the stage transition is not permitted. Please refer to status.validNextStages for valid transitions"
	}
	frozen := ""
	switch {
	case next.Stage == stageIdle || meta.IsStatusConditionTrue(o.Status.Conditions, string(stageIdle)):
		return ""
	case !reflect.DeepEqual(next.Seed, o.Spec.Seed):
		frozen = "seedImageRef"
	case !reflect.DeepEqual(next.OADPContent, o.Spec.OADPContent):
		frozen = "oadpContent"
	case !reflect.DeepEqual(next.ExtraManifests, o.Spec.ExtraManifests):
		frozen = "extraManifests"
	case !reflect.DeepEqual(next.AutoRollback, o.Spec.AutoRollback):
		frozen = "autoRollbackOnFailure"
	default:
		return ""
	}
	return "can not change spec." + frozen + " while ibu is in progress"
}

func invalid(message string) answer {
	return failure(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, message)
}
