package garbage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
)

type emptier struct {
	*engine.Engine
	core       kubernetes.Interface
	metadata   metadata.Interface
	controller *engine.Controller
}

// EmptyNamespaces deletes what lies in a terminating namespace, says what remains, and finalizes it when nothing does.
func EmptyNamespaces(e *engine.Engine, namespaces *engine.Table[*engine.Meta], config *rest.Config) error {
	core, coreErr := kubernetes.NewForConfig(config)
	partial, err := metadata.NewForConfig(config)
	if err := errors.Join(coreErr, err); err != nil {
		return err
	}
	n := &emptier{Engine: e, core: core, metadata: partial}
	n.controller = engine.Control(namespaces, manager, n.reconcile)
	for _, table := range e.Tables() {
		table.OnAnyChange(func(c engine.Change[*engine.Meta]) {
			if namespace := namespaces.Get("", c.Latest.Namespace); namespace != nil && namespace.Deleting() {
				n.controller.WakeLater(namespace.Key())
			}
		})
	}
	return nil
}

func (n *emptier) reconcile(ctx context.Context, p *engine.Pass, cached *engine.Meta) error {
	if !cached.Deleting() || !p.Waited("terminating", 1) {
		return nil
	}
	namespace, err := n.core.CoreV1().Namespaces().Get(ctx, cached.Name, metav1.GetOptions{})
	if err != nil || namespace.UID != cached.UID || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return err
	}
	resources, finalizers := map[string]int{}, map[string]int{}
	for _, table := range n.Tables() {
		for _, o := range table.MetaIn(namespace.Name) {
			if err := table.Delete(ctx, o); err != nil {
				return err
			}
			resources[table.Kind().Resource().GroupResource().String()]++
			for _, finalizer := range o.Finalizers {
				finalizers[finalizer]++
			}
		}
	}
	if len(resources) > 0 {
		return n.reportRemaining(ctx, namespace, resources, finalizers)
	}
	if found, err := n.sweep(ctx, namespace.Name); found || err != nil {
		n.controller.WakeLater(p.Key)
		return err
	}
	isOurs := func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes }
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, isOurs)
	_, err = n.core.CoreV1().Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{FieldManager: manager})
	return err
}

// sweep deletes what the tables do not know of: other kinds, and objects too new to be in them.
func (n *emptier) sweep(ctx context.Context, namespace string) (bool, error) {
	lists, err := discovery.ServerPreferredNamespacedResources(n.core.Discovery())
	if err != nil {
		return false, err
	}
	deletable := discovery.SupportsAllVerbs{Verbs: []string{"list", "deletecollection"}}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(deletable, lists))
	if err != nil {
		return false, err
	}
	var found atomic.Bool
	var group errgroup.Group
	for resource := range resources {
		group.Go(func() error {
			client := n.metadata.Resource(resource).Namespace(namespace)
			list, err := client.List(ctx, metav1.ListOptions{Limit: 1})
			if err == nil && len(list.Items) > 0 {
				found.Store(true)
				err = client.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
			}
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	return found.Load(), err
}

func (n *emptier) reportRemaining(ctx context.Context, namespace *corev1.Namespace, resources, finalizers map[string]int) error {
	// A real namespace controller writes more conditions than these, and the two must not take turns.
	if len(finalizers) == 0 || len(namespace.Status.Conditions) > 2 {
		return nil
	}
	const finalizersLead = "Some content in the namespace has finalizers remaining: "
	conditions := []corev1.NamespaceCondition{
		remaining(corev1.NamespaceContentRemaining, "SomeResourcesRemain", "Some resources are remaining: ", "has", resources),
		remaining(corev1.NamespaceFinalizersRemaining, "SomeFinalizersRemain", finalizersLead, "in", finalizers),
	}
	sameMessage := func(a, b corev1.NamespaceCondition) bool { return a.Message == b.Message }
	if slices.EqualFunc(conditions, namespace.Status.Conditions, sameMessage) {
		return nil
	}
	namespace.Status.Conditions = conditions
	_, err := n.core.CoreV1().Namespaces().UpdateStatus(ctx, namespace, metav1.UpdateOptions{FieldManager: manager})
	return err
}

func remaining(conditionType corev1.NamespaceConditionType, reason, lead, verb string, counts map[string]int) corev1.NamespaceCondition {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprintf("%s %s %d resource instances", name, verb, counts[name]))
	}
	message := lead + strings.Join(items, ", ")
	return corev1.NamespaceCondition{
		Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.Now(),
	}
}
