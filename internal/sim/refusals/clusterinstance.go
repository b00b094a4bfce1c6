package refusals

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
)

// SiteConfigDeployment is the name of the SiteConfig operator's Deployment, in whichever namespace.
const SiteConfigDeployment = "siteconfig-controller-manager"

// The fields of a ClusterInstance and of its nodes that may change once it is provisioned, and those that may with a reinstall.
var (
	alwaysMutable        = []string{"extraAnnotations", "extraLabels", "suppressedManifests", "pruneManifests", "clusterImageSetNameRef"}
	mutableWithReinstall = []string{"reinstall", "bmcAddress", "bootMACAddress", "nodeNetwork", "rootDeviceHints"}
)

// checkClusterInstance is served by the operator's own pod: it comes and goes with the Deployment, and fails while that has no replica.
func checkClusterInstance(deployments appsv1client.DeploymentInterface) func(context.Context, Write) *metav1.Status {
	return func(ctx context.Context, w Write) *metav1.Status {
		found, err := deployments.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + SiteConfigDeployment})
		serves := func(d appsv1.Deployment) bool { return d.Spec.Replicas == nil || *d.Spec.Replicas > 0 }
		switch {
		case err != nil:
			return &apierrors.NewInternalError(err).ErrStatus
		case len(found.Items) == 0:
			return nil
		case !slices.ContainsFunc(found.Items, serves):
			return &apierrors.NewInternalError(errors.New("failed calling webhook: no endpoints available for service")).ErrStatus
		case w.Old == nil && at(w.New, "spec.reinstall") != nil:
			return forbidden("reinstall spec cannot be set during initial installation")
		case !w.isUpdate() || w.New.GetDeletionTimestamp() != nil || !w.changes("spec"):
			return nil
		}
		return checkInstanceSpec(w)
	}
}

func checkInstanceSpec(w Write) *metav1.Status {
	wasHeld, provisioned := at(w.Old, "spec.holdInstallation") == true, conditionReason(w.Old, "Provisioned")
	switch {
	case !wasHeld && at(w.New, "spec.holdInstallation") == true:
		return forbidden("holdInstallation can only be set to true during creation, not during updates")
	case provisioned == "InProgress" && !wasHeld:
		return forbidden("spec update not allowed during provisioning or cluster reinstalls")
	case provisioned != "Completed":
		return nil
	}
	mutable := alwaysMutable
	if wanted := text(w.New, "spec.reinstall.generation"); wanted != "" && wanted != text(w.Old, "status.reinstall.observedGeneration") {
		mutable = slices.Concat(mutable, mutableWithReinstall)
	}
	changed := changedKeys(at(w.Old, "spec"), at(w.New, "spec"), append([]string{"nodes"}, mutable...))
	before, after := nodesByName(at(w.Old, "spec.nodes")), nodesByName(at(w.New, "spec.nodes"))
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if keys := changedKeys(before[name], after[name], mutable); before[name] != nil && len(keys) > 0 {
			changed = append(changed, "/nodes/"+name+keys[0])
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return forbidden("invalid spec changes detected: detected unauthorized changes in immutable fields: %s", strings.Join(changed, ", "))
}

func changedKeys(before, after any, mutable []string) (changed []string) {
	was, _ := before.(map[string]any)
	is, _ := after.(map[string]any)
	for _, key := range slices.Concat(slices.Collect(maps.Keys(was)), slices.Collect(maps.Keys(is))) {
		if !slices.Contains(mutable, key) && !reflect.DeepEqual(withoutZeros(was[key]), withoutZeros(is[key])) {
			changed = append(changed, "/"+key)
		}
	}
	slices.Sort(changed)
	return slices.Compact(changed)
}

func nodesByName(list any) map[string]any {
	nodes, _ := list.([]any)
	named := map[string]any{}
	for _, node := range nodes {
		fields, _ := node.(map[string]any)
		name, _ := fields["hostName"].(string)
		named[name] = node
	}
	return named
}
