package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/ztpflow/ztpflow/contract"
)

// The names that ACM's SiteConfig operator uses.
const (
	OperatorDeployment = "siteconfig-controller-manager"
	LabelInstanceOwner = "siteconfig.open-cluster-management.io/owned-by"
	// AnnotationInstancePaused stops the operator for one ClusterInstance. It sets that itself when an object takes too long to go.
	AnnotationInstancePaused = "clusterinstance.siteconfig.open-cluster-management.io/paused"

	instanceFinalizer = "clusterinstance.siteconfig.open-cluster-management.io/finalizer"
)

// The values of Client.SiteConfigOperator. Any other stands for OperatorAuto.
const (
	OperatorAuto = "auto"
	OperatorOn   = "on"
	OperatorOff  = "off"
)

// TheOperator stands for the operator's Deployment in a wire.Need, whichever namespace it is in.
var TheOperator = Ref(Deployment, "", OperatorDeployment)

var operators = Scope{Kind: Deployment, Name: OperatorDeployment}

func byName(name string) string {
	return fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
}

// OperatorRuns is FindsOperator, unless the setting says that it runs.
func (c *Client) OperatorRuns(ctx context.Context, through Reader) (bool, error) {
	if c.SiteConfigOperator == OperatorOn {
		return true, nil
	}
	return c.FindsOperator(ctx, through)
}

// FindsOperator reports whether the SiteConfig operator's Deployment is there with replicas, as the hub or its cache shows it.
// Its CRD proves nothing, since ACM installs that whether or not the operator is enabled.
func (c *Client) FindsOperator(ctx context.Context, through Reader) (bool, error) {
	found, err := c.operatorDeployments(ctx, through)
	if IgnoreMissingAPI(err) != nil {
		return false, fmt.Errorf("look for the SiteConfig operator: %w", err)
	}
	return slices.ContainsFunc(found, func(r *Record) bool { return !r.ScaledDown }), nil
}

func (c *Client) operatorDeployments(ctx context.Context, through Reader) (found []*Record, err error) {
	if through != Reader(c) {
		return c.Cache.All(ctx, operators)
	}
	resource, err := c.Resource(ctx, Deployment, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	err = eachItem(ctx, resource.List, metav1.ListOptions{FieldSelector: byName(OperatorDeployment)}, func(o *unstructured.Unstructured) {
		found = append(found, RecordOf(Deployment, o))
	})
	return found, err
}

// OperatorFields returns the fields of an object that the SiteConfig operator owns.
func OperatorFields(live metav1.Object) (owned Fields) {
	for _, entry := range live.GetManagedFields() {
		if strings.HasPrefix(entry.Manager, "siteconfig") {
			owned = append(owned, FieldsOf(&entry)...)
		}
	}
	return owned
}

// Instance is what a ClusterInstance shows of the operator's work on it.
type Instance struct {
	// TakenUp is true once the operator has touched it, and Behind while that has not applied its newest spec.
	TakenUp, Behind bool
	// Failure is why the operator last got no further, in its words.
	Failure string
	// Paused is true while the operator leaves it alone, and PauseReason is set if the operator did that itself.
	Paused      bool
	PauseReason string
	// Rendered are the hosts and the vital objects that the operator has applied, and still stands for.
	Rendered []contract.ObjectRef
}

// renderStages are the conditions that the operator passes for each new spec, in order.
var renderStages = []string{"ClusterInstanceValidated", "RenderedTemplates", "RenderedTemplatesValidated", "RenderedTemplatesApplied"}

func instanceOf(object *unstructured.Unstructured, record *Record) *Instance {
	observed, _ := ValueAt(object.Object, "status", "observedGeneration").(int64)
	i := &Instance{
		TakenUp: slices.Contains(record.Finalizers, instanceFinalizer) || len(record.Status.Conditions) > 0,
		Behind:  observed != object.GetGeneration(), PauseReason: StringAt(object.Object, "status", "paused", "reason"),
	}
	_, i.Paused = object.GetAnnotations()[AnnotationInstancePaused]
	for _, stage := range renderStages {
		if c := record.Condition(stage); c.IsFalse() {
			i.Failure = cmp.Or(i.Failure, c.Message, c.Reason)
		}
	}
	var hosts []contract.ObjectRef
	for _, node := range MapsAt(object.Object, "spec", "nodes") {
		hosts = append(hosts, HostOfNode(object.GetNamespace(), node))
	}
	for _, m := range MapsAt(object.Object, "status", "manifestsRendered") {
		at := ManifestRef(m)
		if m["status"] == "rendered" && (slices.Contains(hosts, at) || slices.Contains(VitalKinds, at.ObjectKind)) {
			i.Rendered = append(i.Rendered, at)
		}
	}
	return i
}

// ManifestRef names the object of an entry in status.manifestsRendered, whose apiGroup has the version too.
func ManifestRef(m map[string]any) contract.ObjectRef {
	return Ref(NewKind(StringAt(m, "apiGroup"), StringAt(m, "kind")), StringAt(m, "namespace"), StringAt(m, "name"))
}

// HostOfNode names the host of a node in a ClusterInstance.
func HostOfNode(namespace string, node map[string]any) contract.ObjectRef {
	name := cmp.Or(StringAt(node, "hostRef", "name"), StringAt(node, "hostName"))
	return Ref(Host, cmp.Or(StringAt(node, "hostRef", "namespace"), namespace), name)
}

// InstanceOf returns a site's ClusterInstance, which may have any name, or nil.
func InstanceOf(ctx context.Context, hub Reader, site string) (*Record, error) {
	found, err := hub.List(ctx, ClusterInstance, site)
	if len(found) == 0 {
		return nil, IgnoreMissingAPI(err)
	}
	ours := slices.IndexFunc(found, func(r *Record) bool { return r.Owner == contract.Site(site) })
	return found[max(ours, 0)], nil
}
