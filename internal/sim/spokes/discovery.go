package spokes

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// api is a type of object that a spoke serves.
type api struct {
	groupVersion, resource, kind string
	namespaced                   bool
}

var (
	configMaps         = api{"v1", "configmaps", "ConfigMap", true}
	pods               = api{"v1", "pods", "Pod", true}
	clusterVersions    = api{"config.openshift.io/v1", "clusterversions", "ClusterVersion", false}
	clusterOperators   = api{"config.openshift.io/v1", "clusteroperators", "ClusterOperator", false}
	machineConfigPools = api{"machineconfiguration.openshift.io/v1", "machineconfigpools", "MachineConfigPool", false}
	osConfigs          = api{"machineconfiguration.openshift.io/v1", machineOSConfigs, "MachineOSConfig", false}
	subscriptions      = api{"operators.coreos.com/v1alpha1", "subscriptions", "Subscription", true}
	installPlans       = api{"operators.coreos.com/v1alpha1", "installplans", "InstallPlan", true}
	serviceVersions    = api{"operators.coreos.com/v1alpha1", "clusterserviceversions", "ClusterServiceVersion", true}
)

func (c *cluster) apis() []api {
	served := []api{pods, clusterVersions, clusterOperators, machineConfigPools, subscriptions, installPlans, serviceVersions}
	served = append(served, plainAPIs...)
	if c.hasAgent() {
		served = append(served, imageBasedUpgrades)
	}
	if c.hasOADP() {
		served = append(served, protectionApps, storageLocations, backups, restores)
	}
	if !c.faults.has(faultMissingAPI, machineOSConfigs) {
		served = append(served, osConfigs)
	}
	return served
}

// objects returns what the cluster holds of one type, in one namespace or in all.
func (c *cluster) objects(of api, namespace string) []object {
	all := []object{&c.version, &c.acks, c.gates()}
	if !c.agent.missing {
		all = append(all, &c.agent.ibu)
	}
	if of == namespaces {
		all = c.ownNamespaces()
	} else if of.namespaced && c.hasOADP() {
		all = append(all, c.oadpObjects()...)
	}
	for _, p := range c.plain {
		all = append(all, p)
	}
	for _, o := range c.operators {
		all = append(all, &o.object, o.pod())
	}
	for _, p := range c.pools {
		all = append(all, &p.object)
	}
	for _, o := range c.olm {
		all = append(all, &o.subscription)
		if o.plan != nil {
			all = append(all, o.plan)
		}
		if o.csv != nil {
			all = append(all, o.csv)
		}
	}
	all = slices.DeleteFunc(all, func(o object) bool {
		return o.head().Kind != of.kind || namespace != "" && o.head().Metadata.Namespace != namespace
	})
	slices.SortFunc(all, func(a, b object) int { return strings.Compare(a.head().Metadata.Name, b.head().Metadata.Name) })
	return all
}

func (c *cluster) groups() metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, a := range c.apis() {
		name, version, named := strings.Cut(a.groupVersion, "/")
		if named && !slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == name }) {
			only := metav1.GroupVersionForDiscovery{GroupVersion: a.groupVersion, Version: version}
			versions := []metav1.GroupVersionForDiscovery{only}
			list.Groups = append(list.Groups, metav1.APIGroup{Name: name, Versions: versions, PreferredVersion: only})
		}
	}
	return list
}

func (c *cluster) resources(groupVersion string) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: groupVersion}
	for _, a := range c.apis() {
		if a.groupVersion == groupVersion {
			verbs := []string{"get", "list", "patch"}
			if slices.Contains(plainAPIs, a) {
				verbs = append(verbs, "create", "update", "delete")
			}
			list.APIResources = append(list.APIResources, metav1.APIResource{
				Name: a.resource, SingularName: strings.ToLower(a.kind), Kind: a.kind, Namespaced: a.namespaced, Verbs: verbs,
			})
		}
	}
	return list
}
