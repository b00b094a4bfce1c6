package convert

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/clusterinstance"
)

const (
	annotationInstallConfig = "agent-install.openshift.io/install-config-overrides"
	annotationInspect       = "inspect.metal3.io"
	agentPrefix             = "bmac.agent-install.openshift.io"
	labelInfraEnv           = "infraenvs.agent-install.openshift.io"
	labelNetwork            = "nmstate-label"
)

// source is a site's objects, from which each is taken as its ClusterInstance comes to stand for it.
type source struct {
	site, templateNamespace string
	generated, standard     []render.Object
}

func newSource(site string, generated, standard []render.Object, templateNamespace string) *source {
	return &source{site, templateNamespace, slices.Clone(generated), standard}
}

// level is a ClusterInstance's spec, or one of its nodes.
type level render.Map

// set leaves out what is empty.
func (l level) set(key string, value any) {
	if v := reflect.ValueOf(value); value != nil && !v.IsZero() && (v.Kind() != reflect.Map && v.Kind() != reflect.Slice || v.Len() > 0) {
		l[key] = value
	}
}

// copy sets the fields that have the same name in a ClusterInstance.
func (l level) copy(from render.Map, keys ...string) {
	for _, key := range keys {
		l.set(key, from[key])
	}
}

func (l level) suppress(kind contract.ObjectKind) {
	suppressed, _ := l["suppressedManifests"].([]string)
	l["suppressedManifests"] = append(suppressed, kind.Kind)
}

// addExtras gives an object's kind the labels and annotations that are left of it.
func (l level) addExtras(object render.Map) {
	for section, extras := range map[string]string{"labels": "extraLabels", "annotations": "extraAnnotations"} {
		if entries := render.MapAt(object, "metadata", section); len(entries) > 0 {
			render.Ensure(l, extras)[render.TextAt(object, "kind")] = entries
		}
	}
}

func position(objects []render.Object, kind contract.ObjectKind, name string) int {
	return slices.IndexFunc(objects, func(o render.Object) bool { return o.Ref().ObjectKind == kind && o.GetName() == name })
}

// take returns a copy of an object in its plain form. For one that the site lacks it returns the standard one, and suppresses that.
func (s *source) take(kind contract.ObjectKind, name string, in level) render.Map {
	i := position(s.generated, kind, name)
	if i < 0 {
		in.suppress(kind)
		return plainForm(s.site, s.standard[position(s.standard, kind, name)])
	}
	object := plainForm(s.site, s.generated[i])
	s.generated = slices.Delete(s.generated, i, i+1)
	return object
}

// pull removes an annotation, and returns it.
func pull(object render.Map, key string) string {
	annotations := render.MapAt(object, "metadata", "annotations")
	text, _ := annotations[key].(string)
	delete(annotations, key)
	return text
}

// instance returns the ClusterInstance, and the objects that it does not render.
func (s *source) instance() (render.Map, []render.Object) {
	spec := level{"clusterName": s.site, "templateRefs": s.templates("ai-cluster-templates-v1")}
	s.readInstall(spec)

	deployment := s.take(kube.ClusterDeployment, s.site, spec)
	spec.copy(render.MapAt(deployment, "spec"), "baseDomain", "pullSecretRef")
	spec.addExtras(deployment)

	environment := s.take(kube.InfraEnv, s.site, spec)
	spec.copy(render.MapAt(environment, "spec"), "additionalNTPSources", "ignitionConfigOverride", "cpuArchitecture")
	spec.addExtras(environment)

	cluster := s.take(kube.ManagedCluster, s.site, spec)
	maps.DeleteFunc(render.MapAt(cluster, "metadata", "labels"), func(key string, value any) bool {
		request, detected := render.DetectedLabels()[key]
		return detected && value == request
	})
	spec.addExtras(cluster)

	// A ClusterInstance has no field for the add-ons, so a changed KlusterletAddonConfig stays an object of its own.
	standard := s.standard[position(s.standard, kube.AddonConfig, s.site)].Object["spec"]
	if i := position(s.generated, kube.AddonConfig, s.site); i >= 0 && !reflect.DeepEqual(s.generated[i].Object["spec"], standard) {
		spec.suppress(kube.AddonConfig)
	} else {
		spec.addExtras(s.take(kube.AddonConfig, s.site, spec))
	}

	var nodes []level
	for _, host := range s.standard {
		if host.Ref().ObjectKind == kube.Host {
			nodes = append(nodes, s.node(host.GetName()))
		}
	}
	spec["nodes"] = nodes
	instance := render.Manifest(clusterinstance.APIVersion, clusterinstance.Kind, s.site, s.site)
	instance["spec"] = spec
	return instance, s.generated
}

func (s *source) templates(name string) []render.Map {
	return []render.Map{{"name": name, "namespace": s.templateNamespace}}
}

func (s *source) readInstall(spec level) {
	install := s.take(kube.AgentClusterInstall, s.site, spec)
	from := render.MapAt(install, "spec")
	spec.copy(from, "sshPublicKey", "holdInstallation", "proxy", "apiVIPs", "ingressVIPs", "platformType")
	spec.copy(render.MapAt(from, "networking"), "clusterNetwork", "machineNetwork")
	spec.set("clusterImageSetNameRef", render.TextAt(from, "imageSetRef", "name"))
	spec.set("extraManifestsRefs", from["manifestsConfigMapRefs"])
	var services []render.Map
	cidrs, _ := render.MapAt(from, "networking")["serviceNetwork"].([]any)
	for _, cidr := range cidrs {
		services = append(services, render.Map{"cidr": cidr})
	}
	spec.set("serviceNetwork", services)
	if spec["clusterType"] = "HighlyAvailable"; kube.ValueAt(from, "provisionRequirements", "controlPlaneAgents") == int64(1) {
		spec["clusterType"] = "SNO"
	}
	readInstallConfig(pull(install, annotationInstallConfig), spec)
	spec.addExtras(install)
}

// readInstallConfig undoes render.NewInstallConfig, in a way that gives the same text again.
func readInstallConfig(text string, spec level) {
	var config struct {
		Networking struct {
			Type string `json:"networkType"`
		} `json:"networking"`
	}
	// What is not JSON is passed on, for the ClusterInstance's own check.
	_ = json.Unmarshal([]byte(text), &config)
	spec.set("networkType", config.Networking.Type)
	if rest, alone := strings.CutPrefix(text, `{"networking":{"networkType":"`+config.Networking.Type+`"}`); alone {
		text = "{" + strings.TrimPrefix(rest, ",")
	}
	var fields map[string]json.RawMessage
	const partitioning = "cpuPartitioningMode"
	if json.Unmarshal([]byte(text), &fields) == nil && string(fields[partitioning]) == `"AllNodes"` &&
		string(render.JSON(fields)) == text {
		delete(fields, partitioning)
		spec[partitioning], text = "AllNodes", string(render.JSON(fields))
	}
	if text != "{}" {
		spec.set("installConfigOverrides", text)
	}
}

func (s *source) node(name string) level {
	node := level{"hostName": name, "templateRefs": s.templates("ai-node-templates-v1")}
	host := s.take(kube.Host, name, node)
	from := render.MapAt(host, "spec")
	node.copy(from, "bootMACAddress", "bootMode", "automatedCleaningMode", "rootDeviceHints")
	node.set("cpuArchitecture", from["architecture"])
	node["bmcAddress"] = render.TextAt(from, "bmc", "address")
	node["bmcCredentialsName"] = render.Map{"name": render.TextAt(from, "bmc", "credentialsName")}
	pull(host, agentPrefix+"/hostname")
	node.set("role", pull(host, kube.AnnotationHostRole))
	node.set("installerArgs", pull(host, agentPrefix+"/installer-args"))
	node.set("ignitionConfigOverride", pull(host, agentPrefix+"/ignition-config-overrides"))
	if inspect := pull(host, annotationInspect); inspect == "disabled" {
		node["ironicInspect"] = inspect
	}
	for key := range render.MapAt(host, "metadata", "annotations") {
		if label, is := strings.CutPrefix(key, agentPrefix+".node-label."); is {
			render.Ensure(node, "nodeLabels")[label] = pull(host, key)
		}
	}
	delete(render.MapAt(host, "metadata", "labels"), labelInfraEnv)
	if node["suppressedManifests"] == nil {
		node.addExtras(host)
	}

	if position(s.generated, kube.NMStateConfig, name) >= 0 {
		network, fields := s.take(kube.NMStateConfig, name, node), level{}
		fields.copy(render.MapAt(network, "spec"), "config", "interfaces")
		node["nodeNetwork"] = fields
		delete(render.MapAt(network, "metadata", "labels"), labelNetwork)
		node.addExtras(network)
	}
	return node
}
