// Package pivot is the hub's part in a site's image-based upgrade: what it has to send, what it knows of
// the site, and keeping it from importing a cluster that is half restored.
package pivot

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/upgrade"
)

const (
	targetLabel = "lca.openshift.io/target-ocp-version"
	// noImport counts with any value, so the value can tell ours from another's.
	noImport = "import.open-cluster-management.io/disable-auto-import"
	ours     = "ztpflow"
)

// Hub reads the hub live.
type Hub struct{ Client *kube.Client }

// Site returns what the hub knows of a site and its policies.
func (h Hub) Site(ctx context.Context, site string) (s upgrade.HubSnapshot, err error) {
	cluster, err := h.Client.Get(ctx, kube.ClusterRef(site))
	if cluster == nil {
		return s, kube.IgnoreMissingAPI(err)
	}
	s.Imported, s.Available, s.Version = true, cluster.Availability().IsTrue(), cluster.Labels[kube.LabelVersion]
	err = h.Client.Each(ctx, kube.Policy, site, kube.LabelRootPolicy, func(replica *unstructured.Unstructured) {
		if record := kube.RecordOf(kube.Policy, replica); !record.Spec.Disabled {
			s.Policies = append(s.Policies, upgrade.SitePolicy{
				Name: record.Name, Enforced: record.Enforces(), HasWave: record.Annotated(kube.AnnotationWave),
				Verdict: record.Status.Compliant, Targets: targetsOf(replica),
			})
		}
	})
	slices.SortFunc(s.Policies, func(a, b upgrade.SitePolicy) int { return strings.Compare(a.Name, b.Name) })
	return s, kube.IgnoreMissingAPI(err)
}

func targetsOf(policy *unstructured.Unstructured) (targets []string) {
	for _, template := range kube.TemplatesOf(policy) {
		for _, wanted := range kube.MapsAt(template, "spec", "object-templates") {
			target := kube.StringAt(wanted, "objectDefinition", "metadata", "labels", targetLabel)
			if target != "" && !strings.EqualFold(kube.StringAt(wanted, "complianceType"), "mustnothave") {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

// Content returns those of a seed's ConfigMaps and pull secret that the hub has. Of the Secret it takes only the registry logins.
func (h Hub) Content(ctx context.Context, seed contract.UpgradeSeed) (upgrade.Content, error) {
	content := upgrade.Content{ConfigMaps: map[string]map[string]string{}}
	for _, name := range slices.Concat(seed.Backups, seed.ExtraManifests) {
		at := upgrade.ParseReference(name)
		object, err := h.Client.Fetch(ctx, kube.Ref(kube.ConfigMap, at.Namespace, at.Name))
		if err != nil {
			return content, err
		} else if object != nil {
			content.ConfigMaps[name], _, _ = unstructured.NestedStringMap(object.Object, "data") // The hub allows only text there.
		}
	}
	at := upgrade.ParseReference(seed.PullSecret)
	if at.Namespace == "" {
		return content, nil
	}
	secret, err := h.Client.Fetch(ctx, kube.Ref(kube.Secret, at.Namespace, at.Name))
	if secret != nil {
		content.PullSecret = new(kube.StringAt(secret.Object, "data", ".dockerconfigjson"))
	}
	return content, err
}

// HoldImport keeps the hub from importing a site by itself, or lets it again. Another's annotation is left alone.
func (h Hub) HoldImport(ctx context.Context, site string, hold bool) error {
	cluster, err := h.Client.Lookup(ctx, kube.ClusterRef(site))
	if cluster == nil {
		return err
	}
	record := kube.RecordOfMetadata(kube.ManagedCluster, cluster)
	switch value, held := cluster.GetAnnotations()[noImport]; {
	case hold && !held:
		return h.Client.Annotate(ctx, record, noImport, new(ours))
	case !hold && value == ours:
		return h.Client.Annotate(ctx, record, noImport, nil)
	default:
		return nil
	}
}
