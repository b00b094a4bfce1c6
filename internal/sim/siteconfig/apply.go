package siteconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/clusterinstance"
	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// renderAndApply prunes first, and then applies every object by force, or none if the hub refuses a dry run of any.
func (o *operator) renderAndApply(ctx context.Context, p *engine.Pass, ci *instance) error {
	if ok, err := o.conclude(ctx, ci, "ClusterInstanceValidated", "Validation failed: ", o.validate(ci)); !ok {
		return err
	}
	wanted, wantedErr := o.render(ctx, ci)
	unpruned, unprunedErr := o.render(ctx, ci, "pruneManifests", "suppressedManifests")
	kept, keptErr := o.render(ctx, ci, "suppressedManifests")
	failure := cmp.Or(wantedErr, unprunedErr, keptErr)
	if ok, err := o.conclude(ctx, ci, "RenderedTemplates", "Failed to render templates, err= ", failure); !ok {
		return err
	}
	if gone, err := o.deleteInWaves(ctx, p, ci, without(unpruned, kept)); !gone {
		return err
	}
	if err := o.report(ctx, ci, func(s *status) { s.note("suppressed", without(kept, wanted)...) }); err != nil {
		return err
	}
	refusal := o.applyAll(ctx, wanted, metav1.DryRunAll)
	if ok, err := o.conclude(ctx, ci, "RenderedTemplatesValidated", "Rendered manifests failed dry-run validation, err: ", refusal); !ok {
		return err
	}
	// The list is written first, so that a deletion which overtakes the apply finds all of them.
	if err := o.report(ctx, ci, func(s *status) { s.note("validated", without(wanted, nil)...) }); err != nil {
		return err
	}
	failure = o.applyAll(ctx, wanted)
	if ok, err := o.conclude(ctx, ci, "RenderedTemplatesApplied", "Failed to apply site config manifests: ", failure); !ok {
		return err
	}
	return o.report(ctx, ci, func(s *status) {
		s.note("rendered", without(wanted, nil)...)
		s.ObservedGeneration = ci.Generation
	})
}

// conclude sets the condition of a stage, and reports whether the next may follow.
func (o *operator) conclude(ctx context.Context, ci *instance, stage, lead string, failure error) (bool, error) {
	condition := world.True(stage, "Completed", "Succeeded")
	if failure != nil {
		condition = world.False(stage, "Failed", lead+failure.Error())
	}
	err := o.report(ctx, ci, func(s *status) { s.Conditions = s.Conditions.With(condition) })
	return failure == nil && err == nil, err
}

func (o *operator) validate(ci *instance) error {
	if name := render.TextAt(ci.Spec, "clusterImageSetNameRef"); o.ClusterImageSets.Get("", name) == nil {
		return fmt.Errorf("encountered error validating ClusterImageSetNameRef: %s, err: not found", name)
	}
	if name := render.TextAt(ci.Spec, "pullSecretRef", "name"); o.Secrets.Get(ci.Namespace, name) == nil {
		return fmt.Errorf("failed to validate Pull Secret: [%s in namespace %s], err: not found", name, ci.Namespace)
	}
	return nil
}

// render borrows ztpflow's renderer, which the conformance tests hold to the operator's output. It ignores the named lists.
func (o *operator) render(ctx context.Context, ci *instance, ignored ...string) ([]render.Object, error) {
	source := render.Manifest(clusterinstance.APIVersion, clusterinstance.Kind, ci.Namespace, ci.Name)
	spec := render.FromJSON[render.Map](render.JSON(ci.Spec))
	nodes, _ := spec["nodes"].([]any)
	for _, part := range append([]any{spec}, nodes...) {
		level, _ := part.(render.Map)
		for _, list := range ignored {
			delete(level, list)
		}
	}
	source["spec"] = spec
	docs, problems := yamldoc.Parse(ci.Name, render.JSON(source))
	var definitions []render.Definition
	var objects []render.Object
	if len(docs) == 1 {
		definitions, problems = clusterinstance.Parse(docs[0])
	}
	if len(definitions) == 1 {
		objects, problems = definitions[0].Render(render.Inputs{Lookup: func(at contract.ObjectRef) (render.Object, bool) {
			found, err := o.resource(at).Get(ctx, at.Name, metav1.GetOptions{})
			return render.Object{Unstructured: found}, err == nil
		}})
	}
	if failed := contract.Errors(problems); len(failed) > 0 {
		return nil, errors.New(failed[0].String())
	}
	return objects, nil
}

func (o *operator) applyAll(ctx context.Context, objects []render.Object, dryRun ...string) (failures error) {
	options := metav1.ApplyOptions{FieldManager: manager, Force: true, DryRun: dryRun}
	for _, object := range objects {
		if _, err := o.resource(object.Ref()).Apply(ctx, object.GetName(), object.Unstructured, options); err != nil {
			failures = errors.Join(failures, fmt.Errorf("failed to apply object using Server-Side Apply: %w", err))
		}
	}
	return failures
}

// without lists the objects that are not among the others.
func without(objects, others []render.Object) (listed []manifest) {
	for _, object := range objects {
		if !slices.ContainsFunc(others, func(other render.Object) bool { return other.Ref() == object.Ref() }) {
			listed = append(listed, manifestOf(object))
		}
	}
	return listed
}
