package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
)

type object = *unstructured.Unstructured

var (
	firmwareSchema     = kube.NewKind("metal3.io/v1alpha1", "FirmwareSchema")
	firmwareComponents = kube.NewKind("metal3.io/v1alpha1", "HostFirmwareComponents")
	klusterletConfig   = kube.NewKind("config.open-cluster-management.io/v1alpha1", "KlusterletConfig")
	lease              = kube.NewKind("coordination.k8s.io/v1", "Lease")
)

// clusterKinds are in the order in which they are copied. The ClusterDeployment says first that the cluster is
// installed, and the hosts come when all is there that keeps them from being provisioned.
var clusterKinds = []contract.ObjectKind{
	kube.ClusterDeployment, kube.AgentClusterInstall, kube.ImageClusterInstall, kube.InfraEnv, kube.NMStateConfig, kube.ManagedCluster,
	kube.AddonConfig, kube.Agent, firmwareSchema, kube.FirmwareSettings, firmwareComponents, kube.Host, kube.ClusterInstance,
}

func refOf(o object) contract.ObjectRef { return render.Object{Unstructured: o}.Ref() }

func kindOf(o object) contract.ObjectKind { return refOf(o).ObjectKind }

func ofCluster(o object) bool { return slices.Contains(clusterKinds, kindOf(o)) }

// objects are whole, and so hold secrets.
type objects []object

func (all objects) find(at contract.ObjectRef) object {
	if i := slices.IndexFunc(all, func(o object) bool { return kube.SameObject(refOf(o), at) }); i >= 0 {
		return all[i]
	}
	return nil
}

func (all objects) of(kinds ...contract.ObjectKind) objects {
	return slices.DeleteFunc(slices.Clone(all), func(o object) bool { return !slices.Contains(kinds, kindOf(o)) })
}

// read returns what a hub has under a site's name, and whatever else the unit owns there, in the order of a copy.
func read(ctx context.Context, hub *kube.Client, ledger *store.Ledger) (all objects, err error) {
	site := ledger.Unit.Name
	for _, kind := range slices.Concat([]contract.ObjectKind{kube.Secret, kube.ConfigMap}, clusterKinds) {
		if kind == kube.ManagedCluster {
			continue
		}
		if err := hub.Each(ctx, kind, site, "", func(o object) { all = append(all, o) }); kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
	}
	owned, err := inventory.List(ctx, hub, ledger.Unit, ledger.AllKinds(), "")
	if err != nil {
		return nil, err
	}
	more := []contract.ObjectRef{kube.NamespaceRef(site), kube.ClusterRef(site)}
	for _, record := range owned {
		more = append(more, record.Ref())
	}
	for _, at := range more {
		if all.find(at) != nil {
			continue
		}
		if o, err := hub.Lookup(ctx, at); err != nil {
			return nil, err
		} else if o != nil {
			all = append(all, o)
		}
	}
	turn := func(o object) int {
		if kindOf(o) == kube.Namespace {
			return -2
		}
		return slices.Index(clusterKinds, kindOf(o))
	}
	slices.SortStableFunc(all, func(a, b object) int { return cmp.Compare(turn(a), turn(b)) })
	return all, nil
}

// travelling leaves out the Secrets and ConfigMaps that each hub makes for itself.
func (all objects) travelling(site contract.UnitID) objects {
	var needed []contract.ObjectRef
	for _, o := range all.of(clusterKinds...) {
		for _, p := range install.PrerequisitesOf(render.Object{Unstructured: o}) {
			needed = append(needed, p.Object)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(o object) bool {
		owner, _ := kube.OwnerOf(o)
		plain := kindOf(o) == kube.Secret || kindOf(o) == kube.ConfigMap
		return plain && owner != site && !slices.Contains(needed, refOf(o)) && all.madeByHub(o)
	})
}

func (all objects) madeByHub(o object) bool {
	names := []string{
		o.GetNamespace() + "-import", "auto-import-secret", kube.AccessName, "kube-root-ca.crt", "openshift-service-ca.crt",
	}
	kind, owners := kube.StringAt(o.Object, "type"), o.GetOwnerReferences()
	return slices.Contains(names, o.GetName()) || kind == "kubernetes.io/service-account-token" || kind == "kubernetes.io/dockercfg" ||
		len(owners) > 0 && !slices.ContainsFunc(owners, func(r metav1.OwnerReference) bool {
			return r.Kind != kube.ManagedCluster.Kind && all.owner(r) != nil
		})
}

func (all objects) owner(r metav1.OwnerReference) object {
	if i := slices.IndexFunc(all, func(o object) bool { return o.GetUID() == r.UID }); i >= 0 {
		return all[i]
	}
	return nil
}

// edit changes exactly the version of an object that it has read, if there is one and the change makes a difference.
func edit(ctx context.Context, hub *kube.Client, at contract.ObjectRef, change func(object) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		o, err := hub.Lookup(ctx, at)
		if o == nil {
			return err
		}
		before := kube.HashOf(o.Object)
		if err := change(o); err != nil || kube.HashOf(o.Object) == before {
			return err
		}
		resource, err := hub.Resource(ctx, at.ObjectKind, at.Namespace)
		if err == nil {
			_, err = resource.Update(ctx, o, metav1.UpdateOptions{FieldManager: kube.PatchManager})
		}
		return failed("change", o, kube.IgnoreGone(err))
	})
}

func failed(verb string, o object, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, refOf(o), apply.WithoutSecrets(o, err))
}

// remove deletes an object by its name, if the hub has it.
func remove(ctx context.Context, hub *kube.Client, at contract.ObjectRef) error {
	record, err := hub.Get(ctx, at)
	if record == nil {
		return kube.IgnoreMissingAPI(err)
	}
	return hub.DeleteIfUnchanged(ctx, record)
}

// isOwn reports whether the site has applied an object, or the SiteConfig operator has for it.
func isOwn(o object, site contract.UnitID) bool {
	owner, applied := kube.OwnerOf(o)
	return owner == site || !applied && strings.HasPrefix(o.GetLabels()[kube.LabelInstanceOwner], site.Name+"_")
}
