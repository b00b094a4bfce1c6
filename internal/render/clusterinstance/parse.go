// Package clusterinstance renders a ClusterInstance, through the built-in template sets for
// assisted and image-based installs or through the user's own.
package clusterinstance

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The format's identity.
const (
	Kind       = "ClusterInstance"
	APIVersion = group + "/v1alpha1"
	group      = "siteconfig.open-cluster-management.io"
)

const (
	master  = "master"
	worker  = "worker"
	arbiter = "arbiter"

	singleNode  = "SNO"
	withArbiter = "HighlyAvailableArbiter"
	hosted      = "HostedControlPlane"
)

type definition struct {
	at, imageSetAt yamldoc.Place
	spec           spec
	// owner is the value of the owned-by label.
	owner         string
	installConfig string
	// agents counts the nodes by role.
	agents map[string]int
	uses   []use
}

// Parse returns the site that a document defines, valid or not. If its cluster's name cannot
// be read, Parse returns only problems.
func Parse(doc yamldoc.Document) ([]render.Definition, []contract.Problem) {
	var report yamldoc.Report
	top := doc.Top()
	f, name := top.Get("spec"), top.Get("spec", "clusterName")
	d := &definition{at: name.Place, imageSetAt: f.Get("clusterImageSetNameRef").Place}
	def := render.Definition{
		ID: contract.Site(name.Text()), Place: d.at, Format: d,
		Digest: yamldoc.Digest(top.Get("apiVersion"), top.Get("metadata", "name"), top.Get("metadata", "namespace"), f),
	}
	if render.CheckNodeCount(&report, f.Get("nodes")) {
		d.parse(doc, &report)
		def.Hosts = render.HostsOf(f.Get("nodes"))
	}
	if !report.Require(name) {
		return nil, report.Problems()
	}
	def.Labels = map[string]string{}
	maps.Copy(def.Labels, d.spec.ExtraLabels[kindManaged])
	maps.Copy(def.Labels, render.DetectedLabels())
	def.Labels[ownerLabel] = d.owner
	def.Problems = report.Problems()
	return []render.Definition{def}, nil
}

func (d *definition) parse(doc yamldoc.Document, report *yamldoc.Report) {
	top := doc.Top()
	f := top.Get("spec")
	yamldoc.Decoder{Report: report, DropNulls: true}.Decode(top, &struct {
		APIVersion yamldoc.Ignored `json:"apiVersion"`
		Kind       yamldoc.Ignored `json:"kind"`
		Metadata   yamldoc.Ignored `json:"metadata"`
		Spec       yamldoc.Ignored `json:"spec"`
		Status     yamldoc.Ignored `json:"status"`
	}{})
	yamldoc.Decoder{Report: report, DropNulls: true}.Decode(f, &d.spec)
	report.Require(top.Get("apiVersion"))
	report.OneOf(top.Get("apiVersion"), APIVersion)
	d.owner = cmp.Or(doc.Namespace, d.spec.ClusterName) + "_" + doc.Name
	if name := top.Get("metadata", "name"); report.Require(name) {
		report.CheckLabelValue(name.Place, d.owner)
	}

	d.spec.parse(f, report)
	d.parseLevel(-1, f, report)
	d.installConfig = render.NewInstallConfig(f.Get("installConfigOverrides"), d.spec.NetworkType, d.spec.CPUPartitioning, report).Whole
	d.agents = map[string]int{}
	for i, item := range f.Get("nodes").Items() {
		n := &d.spec.Nodes[i]
		if item.IsMap() {
			n.parse(item, report)
			d.parseLevel(i, item, report)
		}
		d.agents[n.Role]++
	}
	d.checkRoles(f, report)
}

// enum checks a field's value, and gives it the first allowed one by default.
func enum(value *string, f yamldoc.Field, report *yamldoc.Report, allowed ...string) {
	*value = cmp.Or(*value, allowed[0])
	report.OneOf(f, allowed...)
}

// requireIn requires some keys of each map that is given.
func requireIn(report *yamldoc.Report, fields []yamldoc.Field, keys ...string) {
	for _, f := range fields {
		for _, key := range keys {
			if f.IsMap() {
				report.Require(f.Get(key))
			}
		}
	}
}

func requireGiven(report *yamldoc.Report, f yamldoc.Field, keys ...string) {
	for _, key := range keys {
		if field := f.Get(key); !field.Given() {
			report.Require(field)
		}
	}
}

func checkJSON(f yamldoc.Field, report *yamldoc.Report) {
	if fault := render.JSONFault(f.Text()); fault != "" {
		report.Error(f.Place, fault, "correct it")
	}
}

func (s *spec) parse(f yamldoc.Field, report *yamldoc.Report) {
	requireGiven(report, f, "baseDomain", "pullSecretRef", "nodes")
	report.Require(f.Get("clusterImageSetNameRef"))
	render.CheckClusterName(report, f.Get("clusterName"))
	enum(&s.NetworkType, f.Get("networkType"), report, "OVNKubernetes", "OpenShiftSDN")
	enum(&s.CPUPartitioning, f.Get("cpuPartitioningMode"), report, "None", "AllNodes")
	enum(&s.CPUArchitecture, f.Get("cpuArchitecture"), report, "x86_64", "aarch64", "multi")
	report.OneOf(f.Get("platformType"), "BareMetal", "None", "VSphere", "Nutanix", "External")
	report.OneOf(f.Get("clusterType"), singleNode, "HighlyAvailable", withArbiter, hosted)
	checkJSON(f.Get("ignitionConfigOverride"), report)
	for _, vips := range []yamldoc.Field{f.Get("apiVIPs"), f.Get("ingressVIPs")} {
		if len(vips.Items()) > 2 {
			report.Error(vips.Place, "there are more than two addresses", "give one for IPv4 and one for IPv6 at most")
		}
		render.CheckIP(report, vips.Items()...)
	}
	for _, key := range []string{"clusterNetwork", "machineNetwork", "serviceNetwork"} {
		requireIn(report, f.Get(key).Items(), "cidr")
		render.CheckCIDR(report, f.Get(key).Each("cidr")...)
	}
	if s.DiskEncryption != nil {
		s.DiskEncryption.Type = cmp.Or(s.DiskEncryption.Type, "none")
	}
	if s.Reinstall != nil {
		report.Require(f.Get("reinstall", "generation"))
		enum(&s.Reinstall.PreservationMode, f.Get("reinstall", "preservationMode"), report, "None", "All", "ClusterIdentity")
	}
}

func (n *node) parse(f yamldoc.Field, report *yamldoc.Report) {
	report.Require(f.Get("hostName"))
	requireGiven(report, f, "bmcAddress", "bmcCredentialsName")
	requireIn(report, []yamldoc.Field{f.Get("bmcCredentialsName")}, "name")
	requireIn(report, []yamldoc.Field{f.Get("hostRef")}, "name", "namespace")
	render.CheckBMC(report, f.Get("bmcAddress"))
	enum(&n.Role, f.Get("role"), report, master, worker, arbiter)
	enum(&n.BootMode, f.Get("bootMode"), report, "UEFI", "UEFISecureBoot", "legacy")
	enum(&n.AutomatedCleaningMode, f.Get("automatedCleaningMode"), report, "disabled", "metadata")
	report.OneOf(f.Get("ironicInspect"), "disabled")
	report.OneOf(f.Get("cpuArchitecture"), "x86_64", "aarch64")
	checkJSON(f.Get("installerArgs"), report)
	checkJSON(f.Get("ignitionConfigOverride"), report)
	report.CheckLabels(f.Get("nodeLabels"))
	if mac := f.Get("bootMACAddress"); report.Require(mac) && !render.IsMAC(mac.Text()) {
		report.Error(mac.Place, yamldoc.Quote(mac.Text())+" is not a MAC address", render.MACFix)
	}
	nics := f.Get("nodeNetwork", "interfaces")
	if nics.IsList() && len(nics.Items()) == 0 {
		report.Error(nics.Place, "the list is empty", "add an interface, or remove nodeNetwork")
	}
	requireIn(report, nics.Items(), "name", "macAddress")
	render.CheckMAC(report, nics.Each("macAddress")...)
}

// parseLevel reads what both the cluster and a node can set.
func (d *definition) parseLevel(node int, f yamldoc.Field, report *yamldoc.Report) {
	l, refs := d.levels(node)[0], f.Get("templateRefs")
	if len(l.TemplateRefs) == 0 {
		const fix = "name one, such as ai-cluster-templates-v1 on the cluster and ai-node-templates-v1 on a node"
		report.Error(refs.Place, "no template is named", fix)
	}
	for i, ref := range refs.Items() {
		d.uses = append(d.uses, use{l.TemplateRefs[i], ref.Place, node})
	}
	requireIn(report, refs.Items(), "name", "namespace")
	requireIn(report, f.Get("pruneManifests").Items(), "apiVersion", "kind")
	for _, labels := range f.Get("extraLabels").Entries() {
		report.CheckLabels(labels)
	}
}

func (d *definition) checkRoles(f yamldoc.Field, report *yamldoc.Report) {
	at, masters, arbiters := f.Get("nodes").Place, d.agents[master], d.agents[arbiter]
	const retype = "change the nodes' roles, or clusterType"
	if !f.Get("nodes").IsList() || masters+arbiters+d.agents[worker] < len(d.spec.Nodes) {
		// That has its own error, and the counts would only add another.
		return
	}
	switch kind := d.spec.ClusterType; {
	case kind == hosted && masters > 0:
		report.Error(at, "a "+hosted+" cluster can have no master node", retype)
	case kind != hosted && masters == 0:
		report.Error(at, "the cluster has no master node", "give a node the role master")
	case kind == singleNode && masters > 1:
		report.Error(at, fmt.Sprintf("an %s cluster has one master node, and this has %d", singleNode, masters), retype)
	case kind == withArbiter && (masters < 2 || arbiters == 0):
		report.Error(at, "a "+withArbiter+" cluster needs two master nodes and an arbiter", retype)
	case kind != withArbiter && arbiters > 0:
		report.Error(at, "only a "+withArbiter+" cluster can have an arbiter", retype)
	}
	if d.spec.ClusterType == singleNode {
		// They join later, and the installer must not wait for them.
		d.agents[worker] = 0
	}
}
