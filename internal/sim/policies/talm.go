package policies

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	talmManager    = "cluster-group-upgrades"
	talmDeployment = "cluster-group-upgrades-controller-manager"

	installNamespace = "ztp-install"
	waveAnnotation   = "ran.openshift.io/ztp-deploy-wave"
	doneLabel        = "ztp-done"
	runningLabel     = "ztp-running"
	acceleratedLabel = "accelerated-ztp"

	// noticeSteps is how long TALM takes to see that a cluster has become available.
	noticeSteps = 10
)

type deployment struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Replicas *int `json:"replicas"`
	} `json:"spec"`
}

// talm plays the Topology Aware Lifecycle Manager, for as long as its Deployment has replicas.
type talm struct {
	*hub
	deployments *engine.Table[*deployment]
	upgrades    *engine.Table[*groupUpgrade]

	bindingsByUpgrade *engine.Index[*binding]
	rulesByUpgrade    *engine.Index[*rule]
	upgradesByCluster *engine.Index[*groupUpgrade]

	upgradePasses *engine.Controller
}

func (h *hub) registerTALM() {
	t := &talm{
		hub:               h,
		deployments:       engine.NewTable[*deployment](h.Engine, kinds.Deployment),
		upgrades:          engine.NewTable[*groupUpgrade](h.Engine, kinds.ClusterGroupUpgrade),
		bindingsByUpgrade: h.bindings.Index(func(b *binding) []string { return []string{b.Annotations[upgradeAnnotation]} }),
		rulesByUpgrade:    h.rules.Index(func(r *rule) []string { return []string{r.Annotations[upgradeAnnotation]} }),
	}
	t.upgradesByCluster = t.upgrades.Index(func(u *groupUpgrade) []string { return u.Spec.Clusters })
	clusters := engine.Control(h.ManagedClusters, talmManager, t.reconcileCluster)
	t.upgradePasses = h.NewController(talmManager, t.reconcileUpgrade)
	t.deployments.OnChange(func(engine.Change[*deployment]) {
		engine.WakeAll(clusters, h.ManagedClusters.All())
		engine.WakeAll(t.upgradePasses, t.upgrades.All())
	})
	t.upgrades.OnChange(func(c engine.Change[*groupUpgrade]) {
		t.upgradePasses.Wake(c.Latest.Key())
		clusters.Wake(engine.Key{Name: c.Latest.Name})
	})
	h.policies.OnChange(func(c engine.Change[*policy]) {
		engine.WakeAll(t.upgradePasses, t.upgradesByCluster.Get(c.Latest.Namespace))
		if mc := h.ManagedClusters.Get("", c.Latest.Namespace); mc != nil && mc.Labels[acceleratedLabel] != "" {
			clusters.Wake(mc.Key())
		}
	})
}

func (t *talm) runs() bool {
	return slices.ContainsFunc(t.deployments.All(), func(d *deployment) bool {
		return strings.HasPrefix(d.Name, talmDeployment) && (d.Spec.Replicas == nil || *d.Spec.Replicas > 0)
	})
}

// reconcileCluster gives a new cluster its ClusterGroupUpgrade, with whichever policies are placed on it at that moment.
func (t *talm) reconcileCluster(ctx context.Context, p *engine.Pass, mc *world.ManagedCluster) error {
	_, done := mc.Labels[doneLabel]
	if done || mc.Deleting() || t.upgrades.Get(installNamespace, mc.Name) != nil || !t.runs() {
		return nil
	}
	if !mc.Status.Conditions.Holds(world.Available) {
		return t.accelerate(ctx, mc)
	}
	if !p.Waited("notice", noticeSteps) {
		return nil
	}
	if t.Namespaces.Get("", installNamespace) == nil {
		if err := t.Namespaces.Put(ctx, new(engine.Named("", installNamespace))); err != nil {
			return err
		}
	}
	u := &groupUpgrade{Meta: engine.Named(installNamespace, mc.Name)}
	u.OwnerReferences = []metav1.OwnerReference{mc.AsOwner()}
	u.Spec.Clusters, u.Spec.Policies = []string{mc.Name}, t.inWaveOrder(mc.Name)
	u.Spec.Strategy.Concurrency, u.Spec.Strategy.Minutes = 1, defaultMinutes
	u.Spec.Actions.Before.Add = map[string]string{runningLabel: ""}
	u.Spec.Actions.After = labelActions{Add: map[string]string{doneLabel: ""}, Remove: []string{runningLabel}}
	return t.upgrades.Put(ctx, u)
}

// accelerate makes the ConfigMap that an accelerated install waits for, but not for a cluster with no policy.
func (t *talm) accelerate(ctx context.Context, mc *world.ManagedCluster) error {
	manifests := &world.ConfigMap{Meta: engine.Named(mc.Name, mc.Name+"-aztp")}
	placed := slices.ContainsFunc(t.policies.In(mc.Name), (*policy).isReplica)
	if mc.Labels[acceleratedLabel] == "" || !placed || t.ConfigMaps.Get(mc.Name, manifests.Name) != nil {
		return nil
	}
	manifests.OwnerReferences = []metav1.OwnerReference{mc.AsOwner()}
	return t.ConfigMaps.Put(ctx, manifests)
}

func (t *talm) inWaveOrder(cluster string) (names []string) {
	waves := map[string]int{}
	for _, replica := range t.policies.In(cluster) {
		wave, err := strconv.Atoi(replica.Annotations[waveAnnotation])
		if name := rootOf(replica.Name).Name; err == nil && replica.isReplica() && !strings.EqualFold(replica.Spec.Remediation, enforce) {
			names, waves[name] = append(names, name), wave
		}
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(waves[a], waves[b]), cmp.Compare(a, b)) })
	return names
}
