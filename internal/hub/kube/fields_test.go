package kube

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const hostFields = `{"f:metadata":{"f:labels":{".":{},"f:a":{},"f:b":{}},"f:ownerReferences":{"k:{\"uid\":\"1\"}":{},"k:{\"uid\":\"2\"}":{}}},` +
	`"f:spec":{"f:bmc":{"f:address":{}},"f:online":{}}}`

func owning(t *testing.T, fields string) metav1.Object {
	entry := metav1.ManagedFieldsEntry{Manager: FieldManager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: &metav1.FieldsV1{}}
	require.NoError(t, json.Unmarshal([]byte(fields), entry.FieldsV1))
	return &metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{entry}}
}

func TestOwnedFieldsEndAtValuesAndLists(t *testing.T) {
	owned := OurFields(owning(t, hostFields))
	require.ElementsMatch(t, Fields{
		{"metadata", "labels", "a"}, {"metadata", "labels", "b"}, {"metadata", "ownerReferences"}, {"spec", "bmc", "address"}, {"spec", "online"},
	}, owned)
	require.Equal(t, []string{"a", "b"}, owned.Keys("metadata", "labels"))
	require.True(t, owned.Has("spec", "bmc"))
	require.False(t, owned.Has("spec", "online", "more") || owned.Has("status"))

	desired := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"online": false}}}
	require.False(t, owned.Under("spec", "online").DroppedBy(desired))
	require.True(t, owned.Under("spec").DroppedBy(desired))
	require.Empty(t, OurFields(owning(t, `{"f:spec":{"f:online":{},"k:broken":{}}}`)), "an entry that cannot be read owns nothing")
}

// Parked units hold these hashes in their footprints, so another way to make them would have the whole fleet applied again.
func TestTheHashOfOwnedFieldsIsThatOfTheirJSONWithoutTheSharedOnes(t *testing.T) {
	unshared := strings.Replace(hostFields, `,"f:online":{}`, "", 1)
	require.Equal(t, ShortHash(unshared), fieldsHashOf(Host, owning(t, hostFields)))
	require.Equal(t, ShortHash(unshared), fieldsHashOf(Host, owning(t, unshared)))
	require.Equal(t, ShortHash(hostFields), fieldsHashOf(Secret, owning(t, hostFields)))
}
