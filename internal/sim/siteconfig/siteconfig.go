// Package siteconfig plays ACM's SiteConfig operator, which renders ClusterInstances for as long as its Deployment has replicas.
package siteconfig

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/refusals"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	manager          = "siteconfig-controller"
	finalizer        = "clusterinstance.siteconfig.open-cluster-management.io/finalizer"
	pausedAnnotation = "clusterinstance.siteconfig.open-cluster-management.io/paused"
	ownerLabel       = "siteconfig.open-cluster-management.io/owned-by"
	waveAnnotation   = "siteconfig.open-cluster-management.io/sync-wave"

	retrySteps = 30
)

type instance struct {
	engine.Meta
	Spec   render.Map `json:"spec"`
	Status status     `json:"status"`
}

type status struct {
	ObservedGeneration int64            `json:"observedGeneration,omitempty"`
	Conditions         world.Conditions `json:"conditions,omitempty"`
	Manifests          []manifest       `json:"manifestsRendered,omitempty"`
	Paused             *pause           `json:"paused,omitempty"`
	Reinstall          reinstall        `json:"reinstall,omitzero"`
}

type pause struct {
	Reason  string      `json:"reason"`
	TimeSet metav1.Time `json:"timeSet"`
}

type reinstall struct {
	ObservedGeneration string `json:"observedGeneration,omitempty"`
}

type deployment struct {
	engine.Meta
	Spec struct {
		Replicas *int `json:"replicas"`
	} `json:"spec"`
}

type operator struct {
	*world.World
	client      dynamic.Interface
	instances   *engine.Table[*instance]
	deployments *engine.Index[*deployment]
}

// Register declares the operator's controller.
func Register(w *world.World, config *rest.Config) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	deployments := engine.NewTable[*deployment](w.Engine, kinds.Deployment)
	o := &operator{
		World: w, client: client, instances: engine.NewTable[*instance](w.Engine, kinds.ClusterInstance),
		deployments: deployments.Index(func(d *deployment) []string { return []string{d.Name} }),
	}
	controller := engine.Control(o.instances, manager, o.reconcile)
	deployments.OnChange(func(engine.Change[*deployment]) { engine.WakeAll(controller, o.instances.All()) })
	w.OnTouch(func(namespace string) { engine.WakeAll(controller, o.instances.In(namespace)) })
	return nil
}

func (o *operator) running() bool {
	return slices.ContainsFunc(o.deployments.Get(refusals.SiteConfigDeployment), func(d *deployment) bool {
		return d.Spec.Replicas == nil || *d.Spec.Replicas > 0
	})
}

func (o *operator) reconcile(ctx context.Context, p *engine.Pass, ci *instance) error {
	switch {
	case !o.running() || ci.Annotated(pausedAnnotation):
		return nil
	case ci.Status.Paused != nil:
		return o.report(ctx, ci, func(s *status) { s.Paused = nil })
	case ci.Deleting():
		if gone, err := o.deleteInWaves(ctx, p, ci, ci.Status.Manifests); !gone {
			return err
		}
		return o.instances.RemoveFinalizers(ctx, ci, finalizer)
	case !ci.HasFinalizer(finalizer):
		return o.instances.AddFinalizers(ctx, ci, finalizer)
	}
	// Nothing but a new generation has it apply again: it reverts no drift, and puts back no object.
	if err := o.reportProvisioning(ctx, ci); err != nil || ci.Status.ObservedGeneration == ci.Generation {
		return err
	}
	if wanted := render.TextAt(ci.Spec, "reinstall", "generation"); wanted != "" && wanted != ci.Status.Reinstall.ObservedGeneration {
		allButCluster := slices.DeleteFunc(slices.Clone(ci.Status.Manifests), func(m manifest) bool {
			return m.Kind == kinds.ManagedCluster.Name
		})
		if gone, err := o.deleteInWaves(ctx, p, ci, allButCluster); !gone {
			return err
		}
		return o.report(ctx, ci, func(s *status) { s.Reinstall.ObservedGeneration = wanted })
	}
	p.Requeue(retrySteps)
	return o.renderAndApply(ctx, p, ci)
}

// report changes the status as it is by now, since a pass writes it more than once.
func (o *operator) report(ctx context.Context, ci *instance, change func(*status)) error {
	latest := o.instances.Get(ci.Namespace, ci.Name)
	if latest == nil || latest.UID != ci.UID {
		return nil
	}
	wanted := latest.Status
	wanted.Manifests = slices.Clone(wanted.Manifests)
	change(&wanted)
	return engine.SetStatus(ctx, o.instances, latest, latest.Status, wanted)
}

// reportProvisioning sets the condition by which the operator's webhook decides what may change.
func (o *operator) reportProvisioning(ctx context.Context, ci *instance) error {
	const provisioned = "Provisioned"
	name := render.TextAt(ci.Spec, "clusterName")
	cd := o.ClusterDeployments.Get(name, name)
	var install world.Conditions
	if aci := o.AgentClusterInstalls.Get(name, name); aci != nil {
		install = aci.Status.Conditions
	} else if ici := o.ImageClusterInstalls.Get(name, name); ici != nil {
		install = ici.Status.Conditions
	}
	var condition metav1.Condition
	switch {
	case cd == nil:
		return nil
	case cd.Spec.Installed:
		condition = world.True(provisioned, "Completed", "Provisioning completed")
	case install.Holds("Stopped") && install.Holds("Failed"):
		condition = world.False(provisioned, "Failed", "Provisioning failed")
	case install.Get("Stopped").Status == metav1.ConditionFalse:
		condition = world.False(provisioned, "InProgress", "Provisioning cluster")
	default:
		return nil
	}
	return o.report(ctx, ci, func(s *status) { s.Conditions = s.Conditions.With(condition) })
}
