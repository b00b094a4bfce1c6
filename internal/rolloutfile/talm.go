package rolloutfile

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	talmAPIVersion = "ran.openshift.io/v1alpha1"
	talmKind       = "ClusterGroupUpgrade"
	// talmTimeout is TALM's default, in minutes.
	talmTimeout = 240
	// maxTimeout is a year, in minutes.
	maxTimeout = 365 * 24 * 60
	// everySite is a selector for a label that the hub gives to each ManagedCluster.
	everySite = "name"
)

// talmNames say where, below spec, a ClusterGroupUpgrade has a request's fields.
var talmNames = map[string]string{
	"sites": "clusters", "policies": "managedPolicies", "after": "blockingCRs",
	"upgrade": "preCaching", "upgrade.preCache.policies": "managedPolicies",
	"canaries": "remediationStrategy.canaries", "maxConcurrency": "remediationStrategy.maxConcurrency",
}

type talmFile struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   yamldoc.Ignored `json:"metadata"`
	Spec       talmSpec        `json:"spec"`
	Status     yamldoc.Ignored `json:"status"`
}

type talmSpec struct {
	Clusters              []string               `json:"clusters"`
	ClusterSelector       []string               `json:"clusterSelector"`
	ClusterLabelSelectors []metav1.LabelSelector `json:"clusterLabelSelectors"`
	ManagedPolicies       []string               `json:"managedPolicies"`
	RemediationStrategy   struct {
		Canaries       []string `json:"canaries"`
		MaxConcurrency int      `json:"maxConcurrency"`
		Timeout        *int     `json:"timeout"`
	} `json:"remediationStrategy"`
	BatchTimeoutAction string          `json:"batchTimeoutAction"`
	Enable             *bool           `json:"enable"`
	BlockingCRs        []talmReference `json:"blockingCRs"`
	Actions            struct {
		BeforeEnable    talmActions `json:"beforeEnable"`
		AfterCompletion struct {
			talmActions
			DeleteObjects *bool `json:"deleteObjects"`
		} `json:"afterCompletion"`
	} `json:"actions"`

	Backup                bool          `json:"backup"`
	PreCaching            bool          `json:"preCaching"`
	PreCachingConfigRef   talmReference `json:"preCachingConfigRef"`
	ManifestWorkTemplates []string      `json:"manifestWorkTemplates"`
}

type talmReference struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

type talmActions struct {
	AddClusterLabels    map[string]string `json:"addClusterLabels"`
	RemoveClusterLabels []string          `json:"removeClusterLabels"`
	// DeleteClusterLabels is the older form, whose values mean nothing.
	DeleteClusterLabels      map[string]string `json:"deleteClusterLabels"`
	AddClusterAnnotations    map[string]string `json:"addClusterAnnotations"`
	RemoveClusterAnnotations []string          `json:"removeClusterAnnotations"`
}

func (r *reader) readTALM(top yamldoc.Field) {
	var file talmFile
	if !decode(r, top, talmAPIVersion, &file) {
		return
	}
	spec, at := file.Spec, top.Get("spec")
	r.refuseUnsupported(spec, at)
	selectors := r.oldSelectors(at.Get("clusterSelector"))
	r.request = contract.RolloutRequest{
		Name: top.Get("metadata", "name").Text(), Sites: spec.Clusters, Policies: spec.ManagedPolicies,
		Selectors: slices.Concat(selectors, r.labelSelectors(spec.ClusterLabelSelectors, at.Get("clusterLabelSelectors"))),
		Paused:    spec.Enable != nil && !*spec.Enable,
		OnStart:   r.marks(spec.Actions.BeforeEnable, at.Get("actions", "beforeEnable")),
		OnSuccess: r.marks(spec.Actions.AfterCompletion.talmActions, at.Get("actions", "afterCompletion")),
	}
	// Rollouts have no namespace.
	for _, blocking := range spec.BlockingCRs {
		r.request.After = append(r.request.After, blocking.Name)
	}
	r.readStrategy(spec, at)
	r.readPreCaching(spec, at)
	if len(spec.ManagedPolicies) > 0 {
		r.checkRequest(top, talmNames)
	} else if len(spec.ManifestWorkTemplates) == 0 {
		r.Error(at.Get("managedPolicies").Place, "there is nothing to do", "name the policies to enforce")
	}
}

func (r *reader) refuseUnsupported(spec talmSpec, at yamldoc.Field) {
	fix := "remove it"
	if r.inGit {
		fix += " or, " + leaveToTALM
	}
	refuse := func(set bool, path, why string) {
		if field := follow(at, path); set {
			r.Error(field.Place, path[strings.LastIndex(path, ".")+1:]+" is not supported: "+why, fix)
		}
	}
	deleteObjects := spec.Actions.AfterCompletion.DeleteObjects
	refuse(spec.Backup, "backup", "no site would be backed up")
	refuse(len(spec.ManifestWorkTemplates) > 0, "manifestWorkTemplates", "a rollout applies no ManifestWork")
	keepsObjects := deleteObjects != nil && !*deleteObjects
	refuse(keepsObjects, "actions.afterCompletion.deleteObjects", "enforcement is always withdrawn at the end, so it cannot be false")
}

func (r *reader) readStrategy(spec talmSpec, at yamldoc.Field) {
	const limit = contract.MaxRolloutConcurrency
	strategy, minutes := spec.RemediationStrategy, talmTimeout
	r.request.Canaries = strategy.Canaries
	r.request.MaxConcurrency = min(strategy.MaxConcurrency, limit)
	if strategy.MaxConcurrency > limit {
		cause := fmt.Sprintf("%d is over the limit, so %d sites will go at once", strategy.MaxConcurrency, limit)
		r.Warn(at.Get("remediationStrategy", "maxConcurrency").Place, cause, "")
	}
	if given := strategy.Timeout; given != nil && (*given < 1 || *given > maxTimeout) {
		r.Error(at.Get("remediationStrategy", "timeout").Place, fmt.Sprintf("must be from 1 to %d minutes", maxTimeout), "")
	} else if given != nil {
		minutes = *given
	}
	r.request.Timeout = strconv.Itoa(minutes) + "m"

	r.OneOf(at.Get("batchTimeoutAction"), "Continue", "Abort")
	r.request.FailureBudget = "100%"
	if spec.BatchTimeoutAction == "Abort" {
		r.request.FailureBudget, r.request.AbortOverBudget = "0", true
	}
}

// oldSelectors reads clusterSelector, where a key alone asks for an empty value and not for any.
func (r *reader) oldSelectors(list yamldoc.Field) (selectors []string) {
	for _, item := range list.Items() {
		key, value, _ := strings.Cut(item.Text(), "=")
		if _, err := labels.ValidatedSelectorFromSet(labels.Set{key: value}); err != nil {
			r.Error(item.Place, yamldoc.Quote(item.Text())+" is not one label", "write KEY=VALUE, or use clusterLabelSelectors")
		}
		selectors = append(selectors, key+"="+value)
	}
	return selectors
}

func (r *reader) labelSelectors(decoded []metav1.LabelSelector, list yamldoc.Field) (selectors []string) {
	for i, item := range list.Items() {
		text := everySite
		switch selector, err := metav1.LabelSelectorAsSelector(&decoded[i]); {
		case err != nil:
			r.Error(item.Place, "this is not a label selector: "+yamldoc.Explain(err), "")
		case item.Len() == 0:
			r.Warn(item.Place, "the selector is empty, so it chooses every site", "")
		case selector.Empty():
			r.Error(item.Place, "the selector names no label", "name one, or write {} to choose every site")
		default:
			text = selector.String()
		}
		selectors = append(selectors, text)
	}
	return selectors
}

func (r *reader) marks(actions talmActions, at yamldoc.Field) contract.ClusterMarks {
	r.checkLabels(at.Get("addClusterLabels"))
	r.checkKeys(at.Get("removeClusterLabels"), at.Get("deleteClusterLabels"))
	r.checkKeys(at.Get("addClusterAnnotations"), at.Get("removeClusterAnnotations"))
	return contract.ClusterMarks{
		AddLabels:      actions.AddClusterLabels,
		RemoveLabels:   slices.Concat(actions.RemoveClusterLabels, slices.Sorted(maps.Keys(actions.DeleteClusterLabels))),
		AddAnnotations: actions.AddClusterAnnotations, RemoveAnnotations: actions.RemoveClusterAnnotations,
	}
}
