package apiserver

import (
	"maps"
	"net/http"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// serveGroupList answers /apis, which the server of custom resources leaves to an aggregator that is not here.
func serveGroupList(custom *extensions.CustomResourceDefinitions) {
	generic := custom.GenericAPIServer
	definitions := custom.Informers.Apiextensions().V1().CustomResourceDefinitions().Lister()
	plain := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		builtin, err := generic.DiscoveryGroupManager.Groups(r.Context(), r)
		if err != nil {
			responsewriters.InternalError(w, r, err)
			return
		}
		crds, err := definitions.List(labels.Everything())
		if err != nil {
			responsewriters.InternalError(w, r, err)
			return
		}
		responsewriters.WriteRawJSON(http.StatusOK, metav1.APIGroupList{
			TypeMeta: metav1.TypeMeta{Kind: "APIGroupList", APIVersion: "v1"},
			Groups:   append(builtin, customGroups(crds)...),
		}, w)
	})
	manager := generic.AggregatedDiscoveryGroupManager
	both := aggregated.WrapAggregatedDiscoveryToHandler(plain, manager, manager)
	generic.Handler.GoRestfulContainer.Add(both.GenerateWebService("/apis", metav1.APIGroupList{}))
}

func customGroups(crds []*extensionsv1.CustomResourceDefinition) []metav1.APIGroup {
	served := map[string][]string{}
	for _, crd := range crds {
		for _, v := range crd.Spec.Versions {
			if v.Served && apihelpers.IsCRDConditionTrue(crd, extensionsv1.Established) {
				served[crd.Spec.Group] = append(served[crd.Spec.Group], v.Name)
			}
		}
	}
	var groups []metav1.APIGroup
	for _, name := range slices.Sorted(maps.Keys(served)) {
		versions := served[name]
		slices.SortFunc(versions, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
		group := metav1.APIGroup{Name: name}
		for _, v := range slices.Compact(versions) {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + v, Version: v})
		}
		group.PreferredVersion = group.Versions[0]
		groups = append(groups, group)
	}
	return groups
}
