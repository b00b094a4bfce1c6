package clusterinstance

import (
	"encoding/base64"
	"maps"

	"github.com/ztpflow/ztpflow/internal/render"
)

// The built-in sets are code and not text templates, so that no value needs quoting.
var (
	clusterSets = map[string]func(*definition) []render.Map{
		"ai-cluster-templates-v1":  (*definition).assistedCluster,
		"ibi-cluster-templates-v1": (*definition).imageBasedCluster,
	}
	nodeSets = map[string]func(*definition, *node) []render.Map{
		"ai-node-templates-v1":  (*definition).assistedNode,
		"ibi-node-templates-v1": (*definition).imageBasedNode,
	}
)

const (
	hiveAPI      = "hive.openshift.io/v1"
	installGroup = "extensions.hive.openshift.io"
	kindManaged  = "ManagedCluster"
)

// object is a manifest that is being put together.
type object struct{ content render.Map }

func newObject(apiVersion, kind string, id namespacedRef, wave string) object {
	return object{render.Manifest(apiVersion, kind, id.Namespace, id.Name)}.annotate(render.Map{waveAnnotation: wave})
}

func (o object) annotate(entries render.Map) object {
	maps.Copy(render.Ensure(o.content, "metadata", "annotations"), entries)
	return o
}

func (o object) label(entries render.Map) object {
	maps.Copy(render.Ensure(o.content, "metadata", "labels"), entries)
	return o
}

func (o object) specify(entries render.Map) object {
	maps.Copy(render.Ensure(o.content, "spec"), entries)
	return o
}

// present returns the entries that are set and not empty, in JSON's types.
func present(entries render.Map) render.Map {
	for key, value := range entries {
		value = plain(value)
		list, isList := value.([]any)
		m, isMap := value.(render.Map)
		if entries[key] = value; value == nil || value == "" || isList && len(list) == 0 || isMap && len(m) == 0 {
			delete(entries, key)
		}
	}
	return entries
}

// plain copies a part of the spec into JSON's types.
func plain(value any) any {
	if text, ok := value.(string); ok {
		return text
	}
	return render.FromJSON[any](render.JSON(value))
}

func named(name string) render.Map { return render.Map{"name": name} }

// own names an object after the cluster, in its namespace.
func (d *definition) own() namespacedRef {
	return namespacedRef{Name: d.spec.ClusterName, Namespace: d.spec.ClusterName}
}

// host names the objects of a node.
func (d *definition) host(n *node) namespacedRef {
	if n.HostRef != nil {
		return *n.HostRef
	}
	return namespacedRef{Name: n.HostName, Namespace: d.spec.ClusterName}
}

func (d *definition) clusterDeployment(installKind, installVersion string, platform render.Map) object {
	s := &d.spec
	return newObject(hiveAPI, "ClusterDeployment", d.own(), "1").specify(render.Map{
		"clusterName":       s.ClusterName,
		"baseDomain":        s.BaseDomain,
		"pullSecretRef":     named(s.PullSecretRef.Name),
		"platform":          platform,
		"clusterInstallRef": render.Map{"group": installGroup, "version": installVersion, "kind": installKind, "name": s.ClusterName},
	})
}

func (d *definition) managedCluster() object {
	return newObject("cluster.open-cluster-management.io/v1", kindManaged, namespacedRef{Name: d.spec.ClusterName}, "2").
		label(render.TextMap(render.DetectedLabels())).
		specify(render.Map{"hubAcceptsClient": true})
}

func (d *definition) addons(managers bool) object {
	enabled := func(on bool) render.Map { return render.Map{"enabled": on} }
	return newObject("agent.open-cluster-management.io/v1", "KlusterletAddonConfig", d.own(), "2").specify(render.Map{
		"clusterName":          d.spec.ClusterName,
		"clusterNamespace":     d.spec.ClusterName,
		"policyController":     enabled(true),
		"applicationManager":   enabled(managers),
		"certPolicyController": enabled(managers),
		"iamPolicyController":  enabled(managers),
		"searchCollector":      enabled(false),
	})
}

func (d *definition) bareMetalHost(n *node, wave, architecture string) object {
	bmc := render.Map{"address": n.BmcAddress, "credentialsName": n.BmcCredentialsName.Name, "disableCertificateVerification": true}
	return newObject("metal3.io/v1alpha1", "BareMetalHost", d.host(n), wave).
		label(render.Map{"cluster.open-cluster-management.io/backup": "cluster-activation"}).
		annotate(render.Map{"inspect.metal3.io": n.IronicInspect}).
		specify(present(render.Map{"architecture": architecture, "rootDeviceHints": n.RootDeviceHints})).
		specify(render.Map{
			"bmc":                   bmc,
			"bootMode":              n.BootMode,
			"bootMACAddress":        n.BootMACAddress,
			"automatedCleaningMode": n.AutomatedCleaningMode,
		})
}

// restoreStatus makes a hub's backup keep an object's status, without which a restored hub
// would install the cluster again.
const restoreStatus = "velero.io/restore-status"

func (d *definition) imageBasedCluster() []render.Map {
	deployment := d.clusterDeployment("ImageClusterInstall", "v1alpha1", render.Map{"none": render.Map{}}).
		annotate(render.Map{restoreStatus: "true"})
	addons := d.addons(true).label(render.Map{"installer.name": "multiclusterhub", "installer.namespace": "open-cluster-management"})
	return []render.Map{deployment.content, d.managedCluster().content, addons.content}
}

func (d *definition) imageBasedNode(n *node) []render.Map {
	s, id := &d.spec, d.host(n)
	install := newObject(installGroup+"/v1alpha1", "ImageClusterInstall", d.own(), "1").
		annotate(render.Map{restoreStatus: "true"}).
		specify(render.Map{
			"clusterDeploymentRef": named(s.ClusterName),
			"imageSetRef":          named(s.ClusterImageSetNameRef),
			"hostname":             n.HostName,
			"sshKey":               s.SSHPublicKey,
			"bareMetalHostRef":     plain(id),
		}).
		specify(present(render.Map{
			"caBundleRef": s.CaBundleRef, "extraManifestsRefs": s.ExtraManifestsRefs, "machineNetworks": s.MachineNetwork,
			"proxy": s.Proxy, "additionalNTPSources": s.AdditionalNTPSources,
		}))
	host := d.bareMetalHost(n, "1", n.CPUArchitecture).specify(render.Map{"online": false, "externallyProvisioned": true})
	objects := []render.Map{install.content, host.content}
	if n.NodeNetwork == nil {
		return objects
	}
	host.specify(render.Map{"preprovisioningNetworkDataName": id.Name})
	secret := newObject("v1", "Secret", id, "1").content
	secret["type"] = "Opaque"
	// The operator writes a newline after the base64, and none inside it.
	secret["data"] = render.Map{"nmstate": base64.StdEncoding.EncodeToString([]byte(n.NodeNetwork.NetConfig.String())) + "\n"}
	return append(objects, secret)
}
