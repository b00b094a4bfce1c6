package kube

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
)

func TestRecordsWithNoDetailsShareThemAndNoOtherRecordWritesThere(t *testing.T) {
	of := func(kind contract.ObjectKind, spec map[string]any) *Record {
		object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
		object.SetName("oslo")
		return RecordOf(kind, object)
	}
	require.True(t, of(ClusterDeployment, map[string]any{"installed": true}).Spec.Installed)
	require.True(t, of(Deployment, map[string]any{"replicas": int64(0)}).ScaledDown)
	require.True(t, of(Policy, map[string]any{"remediationAction": "enforce"}).AlwaysEnforces)

	space, config := of(Namespace, nil), of(ConfigMap, nil)
	require.Same(t, space.Details, config.Details)
	require.Zero(t, *space.Details)
}
