package teardown

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

func TestWhatHasNoOwnerLeftGoesToo(t *testing.T) {
	t.Parallel()
	object := func(kind contract.ObjectKind, name string, owners ...types.UID) *kube.Record {
		r := &kube.Record{Kind: kind, OwnerUIDs: owners}
		r.Name, r.UID = name, types.UID(name)
		return r
	}
	deleted := []*kube.Record{
		object(kube.ManagedCluster, "cluster"), object(kube.Host, "host"), object(kube.ClusterDeployment, "deployment"), object(kube.Namespace, "namespace"),
	}
	replica := object(kube.Policy, "replica")
	replica.Labels = map[string]string{kube.LabelRootPolicy: "ztp.a"}
	contents := []*kube.Record{
		deleted[1], object(kube.ConfigMap, "grandchild", "kubeconfig"), object(kube.Secret, "kubeconfig", "deployment"), object(kube.Secret, "bmc", "host"),
		object(kube.Secret, "shared", "deployment", "namespace"), object(kube.Secret, "by-hand"), replica,
	}
	for mode, want := range map[contract.Mode][]string{
		contract.ModeDelete: {"kubeconfig", "bmc", "replica", "grandchild"}, contract.ModeReinstall: {"kubeconfig", "replica", "grandchild"},
	} {
		var names []string
		for _, record := range dependents(deleted, contents, mode) {
			names = append(names, record.Name)
		}
		require.Equal(t, want, names, mode)
	}
}
