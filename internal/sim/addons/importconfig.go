package addons

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	importManager = "controller"
	// importNamespace is the import controller's own, where it looks for the kubeconfigs of other hubs.
	importNamespace  = "multicluster-engine"
	agentNamespace   = "open-cluster-management-agent"
	configAnnotation = "agent.open-cluster-management.io/klusterlet-config"
	bootstrapSecret  = "bootstrap-hub-kubeconfig"
	importKey        = "import.yaml"
	separator        = "\n---\n"
	localSecrets     = "LocalSecrets"
	readOnly         = "ReadOnly"

	defaultTimeoutSeconds = 600
	// A change takes renderSteps to reach the import Secret and the work, and deliverySteps more to reach the spoke.
	renderSteps, deliverySteps = 2, 3
)

func klusterletWork(site string) string { return site + "-klusterlet" }
func importSecret(site string) string   { return site + "-import" }

type klusterletConfig struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Hubs *struct {
			Strategy  string           `json:"genBootstrapKubeConfigStrategy"`
			Bootstrap bootstrapConfigs `json:"bootstrapKubeConfigs"`
		} `json:"multipleHubsConfig"`
	} `json:"spec"`
}

type bootstrapConfigs struct {
	Type  string `json:"type"`
	Local struct {
		Timeout int         `json:"hubConnectionTimeoutSeconds"`
		Secrets []world.Ref `json:"kubeConfigSecrets"`
	} `json:"localSecretsConfig"`
}

// agentManifest is one of a klusterlet's manifests: a Secret with a bootstrap kubeconfig, or the Klusterlet.
type agentManifest struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        world.Ref         `json:"metadata"`
	Data            map[string][]byte `json:"data,omitempty"`
	Spec            struct {
		Cluster      string `json:"clusterName"`
		Registration struct {
			Bootstrap bootstrapConfigs `json:"bootstrapKubeConfigs,omitzero"`
		} `json:"registrationConfiguration"`
	} `json:"spec,omitzero"`
}

func secretManifest(name string, kubeconfig []byte) agentManifest {
	return agentManifest{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kinds.Secret.Name},
		Metadata: world.Ref{Name: name, Namespace: agentNamespace}, Data: map[string][]byte{"kubeconfig": kubeconfig},
	}
}

// bootstrapToken stands for the token of a cluster's bootstrap account, which goes with its ManagedCluster.
func bootstrapToken(mc *world.ManagedCluster) string {
	return fmt.Sprintf("sandbox-bootstrap-%x.%s", sha256.Sum224([]byte(mc.UID)), mc.Name)
}

// registerImport declares the part of the import controller that writes each cluster's klusterlet manifests.
func (h *hub) registerImport() {
	h.configs = engine.NewTable[*klusterletConfig](h.Engine, kinds.KlusterletConfig)
	engine.Keep(h.Namespaces, importManager, new(engine.Named("", importNamespace)))
	c := engine.Control(h.ManagedClusters, importManager, h.reconcileImport)
	h.configs.OnChange(func(engine.Change[*klusterletConfig]) { engine.WakeAll(c, h.ManagedClusters.All()) })
	h.works.OnChange(func(change engine.Change[*work]) { c.Wake(engine.Key{Name: change.Latest.Namespace}) })
	h.OnTouch(func(namespace string) {
		if c.Wake(engine.Key{Name: namespace}); namespace == importNamespace {
			engine.WakeAll(c, h.ManagedClusters.All())
		}
	})
	h.ApplyImport = func(site string) bool {
		secret := h.Secrets.Get(site, importSecret(site))
		if secret == nil {
			return false
		}
		manifests, err := splitManifests(secret.Data[importKey])
		return err == nil && h.applyKlusterlet(site, manifests) == nil
	}
}

func (h *hub) reconcileImport(ctx context.Context, p *engine.Pass, mc *world.ManagedCluster) error {
	if namespace := h.Namespaces.Get("", mc.Name); mc.Deleting() || namespace == nil || namespace.Deleting() {
		return nil
	}
	text, err := h.renderImport(mc)
	if err != nil || text == nil {
		return err
	}
	secret := h.Secrets.Get(mc.Name, importSecret(mc.Name))
	if secret != nil && bytes.Equal(secret.Data[importKey], text) {
		return h.writeKlusterletWork(ctx, mc, text)
	}
	if !p.Waited("render", renderSteps) {
		return nil
	}
	next := &world.Secret{Meta: engine.Named(mc.Name, importSecret(mc.Name)), Data: map[string][]byte{importKey: text}}
	if next.OwnerReferences = []metav1.OwnerReference{mc.AsOwner()}; secret != nil {
		next.ResourceVersion = secret.ResourceVersion
	}
	return h.Secrets.Put(ctx, next)
}

// renderImport returns nil while a Secret that the cluster's KlusterletConfig names is missing: the old manifests then stay.
func (h *hub) renderImport(mc *world.ManagedCluster) ([]byte, error) {
	own, err := world.Kubeconfig(h.Config, bootstrapToken(mc))
	if err != nil {
		return nil, err
	}
	klusterlet := agentManifest{
		TypeMeta: metav1.TypeMeta{APIVersion: "operator.open-cluster-management.io/v1", Kind: "Klusterlet"},
		Metadata: world.Ref{Name: "klusterlet"},
	}
	klusterlet.Spec.Cluster = mc.Name
	config := h.configs.Get("", mc.Annotations[configAnnotation])
	if config == nil || config.Spec.Hubs == nil {
		config = h.configs.Get("", "global")
	}
	if config == nil || config.Spec.Hubs == nil || config.Spec.Hubs.Bootstrap.Type != localSecrets {
		return joinManifests(secretManifest(bootstrapSecret, own), klusterlet)
	}
	var manifests []agentManifest
	hubs := config.Spec.Hubs.Bootstrap
	for _, ref := range hubs.Local.Secrets {
		secret := h.Secrets.Get(importNamespace, ref.Name)
		if secret == nil || secret.Data["kubeconfig"] == nil {
			return nil, nil
		}
		manifests = append(manifests, secretManifest(ref.Name, secret.Data["kubeconfig"]))
	}
	if config.Spec.Hubs.Strategy == "IncludeCurrentHub" {
		const name = bootstrapSecret + "-current-hub"
		manifests = append(manifests, secretManifest(name, own))
		hubs.Local.Secrets = append(slices.Clone(hubs.Local.Secrets), world.Ref{Name: name})
	}
	hubs.Local.Timeout = cmp.Or(hubs.Local.Timeout, defaultTimeoutSeconds)
	klusterlet.Spec.Registration.Bootstrap = hubs
	return joinManifests(append(manifests, klusterlet)...)
}

func joinManifests(manifests ...agentManifest) (text []byte, err error) {
	for _, manifest := range manifests {
		document, err := yaml.Marshal(manifest)
		if err != nil {
			return nil, err
		}
		text = append(append(text, separator...), document...)
	}
	return text, nil
}

func splitManifests(text []byte) (manifests []map[string]any, err error) {
	for document := range bytes.SplitSeq(bytes.TrimPrefix(text, []byte(separator)), []byte(separator)) {
		content, err := yaml.YAMLToJSON(document)
		if err != nil {
			return nil, err
		}
		var manifest unstructured.Unstructured
		if err := manifest.UnmarshalJSON(content); err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest.Object)
	}
	return manifests, nil
}

// writeKlusterletWork keeps the work in step with the import Secret. While imports are disabled its manifests are frozen, and only read.
func (h *hub) writeKlusterletWork(ctx context.Context, mc *world.ManagedCluster, text []byte) (err error) {
	current, next := h.works.Get(mc.Name, klusterletWork(mc.Name)), &work{Meta: engine.Named(mc.Name, klusterletWork(mc.Name))}
	next.Labels = map[string]string{"import.open-cluster-management.io/klusterlet-works": "true"}
	next.OwnerReferences, next.Spec.Deletion.Policy = []metav1.OwnerReference{mc.AsOwner()}, "Orphan"
	if current != nil && mc.ImportDisabled() {
		next.Spec.Workload = current.Spec.Workload
	} else if next.Spec.Workload.Manifests, err = splitManifests(text); err != nil {
		return err
	}
	for _, manifest := range next.Spec.Workload.Manifests {
		if mc.ImportDisabled() {
			config := manifestConfig{Of: identify(&unstructured.Unstructured{Object: manifest})}
			config.Strategy.Type = readOnly
			next.Spec.Configs = append(next.Spec.Configs, config)
		}
	}
	if current != nil {
		if current.Deleting() || reflect.DeepEqual(current.Spec.Workload, next.Spec.Workload) &&
			len(current.Spec.Configs) == len(next.Spec.Configs) {
			return nil
		}
		next.ResourceVersion, next.Finalizers = current.ResourceVersion, current.Finalizers
	}
	return h.works.Put(ctx, next)
}

// deliverKlusterlet applies the klusterlet's own work, late. Meanwhile the status says that the generation before was applied.
func (h *hub) deliverKlusterlet(ctx context.Context, p *engine.Pass, w *work) error {
	d := h.deliveryOf(w)
	if d.generation != w.Generation {
		undelivered := w.Generation > 1 && h.SpokeFault(w.Namespace, world.FaultSwitch) == "undelivered"
		if undelivered || !p.Waited(fmt.Sprint("generation ", w.Generation), deliverySteps) {
			return nil
		}
		*d = delivery{of: w.UID, generation: w.Generation, refusals: make([]error, len(w.Spec.Workload.Manifests))}
		for _, manifest := range w.Spec.Workload.Manifests {
			d.manifests = append(d.manifests, &unstructured.Unstructured{Object: manifest})
		}
		if !slices.ContainsFunc(w.Spec.Configs, func(c manifestConfig) bool { return c.Strategy.Type == readOnly }) {
			if err := h.applyKlusterlet(w.Namespace, w.Spec.Workload.Manifests); err != nil {
				return err
			}
		}
	}
	status := w.statusAfter(d)
	available := world.True("Available", "ResourcesAvailable", "All resources are available")
	available.ObservedGeneration = d.generation
	status.Conditions = status.Conditions.With(available)
	return engine.SetStatus(ctx, h.works, w, w.Status, status)
}

// applyKlusterlet gives a spoke the bootstrap kubeconfigs of the manifests.
func (h *hub) applyKlusterlet(site string, content []map[string]any) error {
	var manifests []agentManifest
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &manifests); err != nil {
		return err
	}
	var bootstrap world.Bootstrap
	for _, manifest := range manifests {
		if manifest.Kind == kinds.Secret.Name {
			bootstrap.Kubeconfigs = append(bootstrap.Kubeconfigs, string(manifest.Data["kubeconfig"]))
		} else {
			bootstrap.TimeoutSeconds = manifest.Spec.Registration.Bootstrap.Local.Timeout
		}
	}
	h.EditKlusterlet(site, func(k *world.Klusterlet) { k.Bootstrap = bootstrap })
	return nil
}
