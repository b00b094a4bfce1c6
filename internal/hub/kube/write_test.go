package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestARefusalOfAPlacementIsNotTakenForARace(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method == http.MethodGet {
			_, _ = fmt.Fprint(w, `{"kind":"APIResourceList","apiVersion":"v1","resources":[{"name":"placements","kind":"Placement","namespaced":true}]}`)
			return
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Invalid","code":422,"message":"too many clusters",
			"details":{"causes":[{"reason":"FieldValueTooMany","field":"spec.predicates"}]}}`)
	}))
	defer server.Close()
	hub, err := New(t.Context(), &rest.Config{Host: server.URL})
	require.NoError(t, err)
	placement := NewObject(Ref(Placement, "policies", "shared"))

	err = hub.ReplaceSpec(t.Context(), RecordOf(Placement, placement), placement)
	require.ErrorContains(t, err, "too many clusters")
	require.NotErrorIs(t, err, ErrChanged)
}
