package move

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// importNamespace is where ACM's import controller looks for the kubeconfigs of other hubs.
const importNamespace = "multicluster-engine"

// offerRefs name the KlusterletConfig, and its Secret, by which the old hub tells a site of the new.
func offerRefs(site string) (config, secret contract.ObjectRef) {
	name := kube.SafeName("ztpflow-move-"+site, site)
	return kube.Ref(klusterletConfig, "", name), kube.Ref(kube.Secret, importNamespace, name)
}

// deliver has the old hub send the klusterlet the new hub's bootstrap kubeconfig, beside its own.
func (m Mover) deliver(ctx context.Context, move contract.Move) (waiting string, err error) {
	site := m.Unit.Name
	cluster, err := m.From.Lookup(ctx, kube.ClusterRef(site))
	if cluster == nil {
		return "", err
	}
	imports, err := m.To.Lookup(ctx, kube.Ref(kube.Secret, site, site+"-import"))
	kubeconfig := bootstrapKubeconfig(imports)
	if kubeconfig == "" {
		return fmt.Sprintf("waiting for hub %s to write a bootstrap kubeconfig into Secret %s/%[2]s-import", move.To, site), err
	}
	if err := m.offer(ctx, move, cluster, kubeconfig); err != nil {
		return "", err
	}
	work, err := m.From.Lookup(ctx, kube.Ref(kube.ManifestWork, site, site+"-klusterlet"))
	if err != nil || !delivered(work, kubeconfig) {
		return fmt.Sprintf("waiting for the cluster to apply ManifestWork %s/%[1]s-klusterlet with the kubeconfig of hub %s",
			site, move.To), err
	}
	return m.awaitPruners(ctx, move)
}

// bootstrapKubeconfig returns that of a hub's import Secret in base64, or "".
func bootstrapKubeconfig(imports object) string {
	if imports == nil {
		return ""
	}
	// What cannot be read holds none, and an error could quote it.
	text, _ := base64.StdEncoding.DecodeString(kube.StringAt(imports.Object, "data", "import.yaml"))
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var manifest struct {
			Kind     string
			Metadata struct{ Name string }
			Data     map[string]string
		}
		if decoder.Decode(&manifest) != nil {
			return ""
		}
		if manifest.Kind == kube.Secret.Kind && strings.HasPrefix(manifest.Metadata.Name, "bootstrap-hub-kubeconfig") {
			return manifest.Data["kubeconfig"]
		}
	}
}

// offer keeps all else of the cluster's own KlusterletConfig, such as its proxy.
func (m Mover) offer(ctx context.Context, move contract.Move, cluster object, kubeconfig string) error {
	configAt, secretAt := offerRefs(m.Unit.Name)
	if cluster.GetAnnotations()[annotationConfig] == configAt.Name {
		return nil
	}
	secret, config, spec := kube.NewObject(secretAt), kube.NewObject(configAt), map[string]any{}
	if name := cluster.GetAnnotations()[annotationConfig]; name != "" {
		if own, err := m.From.Lookup(ctx, kube.Ref(klusterletConfig, "", name)); err != nil {
			return err
		} else if own != nil && own.Object["spec"] != nil {
			spec, _ = own.Object["spec"].(map[string]any)
		}
	}
	spec["multipleHubsConfig"] = map[string]any{
		"genBootstrapKubeConfigStrategy": "IncludeCurrentHub",
		"bootstrapKubeConfigs": map[string]any{
			"type":               "LocalSecrets",
			"localSecretsConfig": map[string]any{"kubeConfigSecrets": []any{map[string]any{"name": secretAt.Name}}},
		},
	}
	secret.Object["data"], config.Object["spec"] = map[string]any{"kubeconfig": kubeconfig}, spec
	for _, o := range []object{secret, config} {
		// An apply, unlike a creation, fails on a hub that is too old to know the field.
		if _, err := m.From.ServerSideApply(ctx, o, metav1.ApplyOptions{FieldManager: kube.PatchManager, Force: true}); err != nil {
			return failed("write", o, err)
		}
	}
	return edit(ctx, m.From, refOf(cluster), func(o object) error {
		_, err := m.fence(ctx, move)
		return cmp.Or(err, suspend(o, annotations{annotationConfig: &configAt.Name}))
	})
}

// delivered reports whether the cluster has applied the very generation of its klusterlet's work that holds a kubeconfig.
func delivered(work object, kubeconfig string) bool {
	if work == nil {
		return false
	}
	return slices.ContainsFunc(kube.MapsAt(work.Object, "spec", "workload", "manifests"), func(manifest map[string]any) bool {
		return kube.StringAt(manifest, "data", "kubeconfig") == kubeconfig
	}) && slices.ContainsFunc(kube.MapsAt(work.Object, "status", "conditions"), func(c map[string]any) bool {
		return c["type"] == "Applied" && c["status"] == "True" && c["observedGeneration"] == work.GetGeneration()
	})
}

// awaitPruners waits for the new hub to place each policy that deletes its objects when a cluster no longer gets it.
func (m Mover) awaitPruners(ctx context.Context, move contract.Move) (waiting string, err error) {
	replicas, err := m.From.ListRecords(ctx, kube.Policy, m.Unit.Name, kube.LabelRootPolicy)
	for _, replica := range replicas {
		if !replica.Prunes {
			continue
		}
		if placed, err := m.To.Get(ctx, replica.Ref()); placed == nil {
			return fmt.Sprintf("waiting for hub %s to place policy %s, without which the cluster would prune its objects "+
				"(its Placement must tolerate a cluster that is unreachable)", move.To, replica.Name), err
		}
	}
	return "", kube.IgnoreMissingAPI(err)
}

// switchOver has the old hub refuse the klusterlet, which then chooses the new one. Imports are disabled only now,
// since that also freezes the klusterlet's work.
func (m Mover) switchOver(ctx context.Context, move contract.Move) (waiting string, err error) {
	at := kube.ClusterRef(m.Unit.Name)
	left, err := m.From.Lookup(ctx, at)
	if err != nil {
		return "", err
	}
	arrived, err := m.To.Get(ctx, at)
	if kube.IgnoreMissingAPI(err) != nil || left == nil && arrived == nil {
		return "", kube.IgnoreMissingAPI(err)
	}
	err = edit(ctx, m.From, at, func(o object) error {
		_, err := m.fence(ctx, move)
		return cmp.Or(err, suspend(o, annotations{annotationNoImport: new(ours)}), accept(o, false))
	})
	if arrived.Availability().IsTrue() {
		return "", err
	}
	return fmt.Sprintf("waiting for hub %s to see the cluster, which must be able to reach that hub's API", move.To), err
}

func (m Mover) withdrawOffer(ctx context.Context) error {
	config, secret := offerRefs(m.Unit.Name)
	return cmp.Or(remove(ctx, m.From, config), remove(ctx, m.From, secret))
}
