package siteconfig

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	master     = "master"
	singleNode = "sno"
	// minPartitionStart, in MiB, leaves room for the root file system.
	minPartitionStart = 25000
)

// parseCluster reads a cluster, checks it, and works out its defaults and computed fields.
func parseCluster(f yamldoc.Field, common site, v2 bool, report *yamldoc.Report) *definition {
	common.Clusters = make([]cluster, 1)
	c := &common.Clusters[0]
	d := &definition{at: f.Get("clusterName").Place, v2: v2, site: common, cluster: c}
	if !render.CheckNodeCount(report, f.Get("nodes")) {
		c.ClusterName = f.Get("clusterName").Text()
		return d
	}
	yamldoc.Decoder{Report: report}.Decode(f, c)
	if !f.IsMap() {
		return d
	}
	report.Require(f.Get("clusterName"))
	report.OneOf(f.Get("cpuPartitioningMode"), "None", "AllNodes")
	c.ClusterImageSetNameRef = cmp.Or(c.ClusterImageSetNameRef, common.ClusterImageSetNameRef)
	if c.ClusterImageSetNameRef == "" {
		const cause = "neither the site nor the cluster names a ClusterImageSet"
		report.Error(f.Get("clusterImageSetNameRef").Place, cause, "set it on one of them")
	}
	c.locate(f, false, report)
	c.parseNodes(f.Get("nodes"), report)
	c.complete(f, v2, report)
	d.manifests = parseManifestSources(f, report)
	warnOfCluster(f, v2, report)
	return d
}

func (c *cluster) complete(f yamldoc.Field, v2 bool, report *yamldoc.Report) {
	config := render.NewInstallConfig(f.Get("installConfigOverrides"), cmp.Or(c.NetworkType, "OVNKubernetes"), c.CPUPartitioning, report)
	c.InstallConfigOverrides, c.NetworkType = config.Partitioned, config.Whole
	if f.Get("diskEncryption").Given() {
		c.DiskEncryption.Type = f.Get("diskEncryption", "type").TextOr("none")
	}
	c.SiteConfigMap.Namespace = cmp.Or(c.SiteConfigMap.Namespace, "ztp-site")
	if v2 && len(c.SiteConfigMap.Data) > 0 {
		c.SiteConfigMap.Name = cmp.Or(c.SiteConfigMap.Name, "ztp-site-"+c.ClusterName)
	}
	c.ManifestsConfigMapRefs = []nameRef{{c.ClusterName}}
	if c.accelerated() {
		c.ManifestsConfigMapRefs = append(c.ManifestsConfigMapRefs, nameRef{c.ClusterName + "-aztp"})
	}
}

func (c *cluster) accelerated() bool {
	mode := c.ClusterLabels["accelerated-ztp"]
	return mode == "full" || mode == "partial"
}

func (c *cluster) parseNodes(list yamldoc.Field, report *yamldoc.Report) {
	items := list.Items()
	hosts := map[string]int{}
	for i, f := range items {
		n := &c.Nodes[i]
		n.parse(f, report)
		if n.pool() == master {
			c.NumMasters++
		}
		if !f.IsMap() || slices.Contains(n.CrSuppression, kindHost) || !report.Require(f.Get("hostName")) {
			continue
		}
		if line, duplicate := hosts[n.HostName]; duplicate {
			cause := fmt.Sprintf("the host %s is also on line %d", yamldoc.Quote(n.HostName), line)
			report.Error(n.at, cause, "give each node a name of its own")
		}
		hosts[n.HostName] = n.at.Line
	}
	switch c.NumMasters {
	case 0:
		report.Error(list.Place, "the cluster has no master node", "give a node the role master")
	case 1:
		c.ClusterType = singleNode
	default:
		c.ClusterType, c.NumWorkers = "standard", len(c.Nodes)-c.NumMasters
	}
	for i, f := range items {
		if c.NumMasters > 1 && len(c.Nodes[i].DiskPartition) > 0 {
			report.Error(f.Get("diskPartition").Place, "only a cluster with one master can have this", "use ignitionConfigOverride")
		}
	}
}

func (n *node) parse(f yamldoc.Field, report *yamldoc.Report) {
	n.at = f.Get("hostName").Place
	if n.Cpuset != "" {
		n.cpusetAt = f.Get("cpuset").Place
	}
	n.Role = f.Get("role").TextOr(master)
	n.BootMode = f.Get("bootMode").TextOr("UEFI")
	n.AutomatedCleaningMode = f.Get("automatedCleaningMode").TextOr("disabled")
	n.IronicInspect = f.Get("ironicInspect").TextOr("enabled")
	report.OneOf(f.Get("ironicInspect"), "enabled", "disabled")
	n.locate(f, true, report)
	for i, disk := range f.Get("diskPartition").Items() {
		for j, item := range disk.Get("partitions").Items() {
			n.DiskPartition[i].Partitions[j].parse(item, report)
		}
	}
	warnOfNode(f, report)
}

func (p *partition) parse(f yamldoc.Field, report *yamldoc.Report) {
	if p.Start < minPartitionStart {
		fix := fmt.Sprintf("start it at %d or later", minPartitionStart)
		report.Error(f.Get("start").Place, "the partition would overlap the root file system", fix)
	}
	if p.Size <= 0 {
		report.Error(f.Get("size").Place, "the size is not positive", "give it in MiB")
	}
	if !path.IsAbs(p.MountPoint) {
		report.Error(f.Get("mount_point").Place, "the mount point is missing or relative", "give a path that starts with /")
		return
	}
	p.FileSystemFormat = cmp.Or(p.FileSystemFormat, "xfs")
	p.MountPoint = path.Clean(p.MountPoint)
	p.Label = strings.ReplaceAll(p.MountPoint[1:], "/", "-")
	p.MountFileName = unit.UnitNamePathEscape(p.MountPoint) + ".mount"
}

// locate notes where a level names its files, and checks the kinds that it names.
func (l *level) locate(f yamldoc.Field, onNode bool, report *yamldoc.Report) {
	l.files = map[string]named{}
	if l.BiosConfigRef.FilePath != "" {
		l.files[biosFile] = nameOf(f.Get("biosConfigRef", "filePath"))
	}
	allowed := allKinds
	if onNode {
		allowed = nodeKinds
	}
	for kind, file := range f.Get("crTemplates").Entries() {
		if !slices.Contains(allowed, kind) {
			report.Error(file.Place, "no template can replace the kind "+yamldoc.Quote(kind)+" here", kindFix(kind, allowed))
		} else if report.Require(file) {
			l.files[kind] = nameOf(file)
		}
	}
	for kind, entry := range f.Get("crAnnotations", "add").Entries() {
		if !slices.Contains(allowed, kind) {
			cause := "the annotations have no effect: no " + yamldoc.Quote(kind) + " is generated here"
			report.Warn(entry.Place, cause, kindFix(kind, allowed))
		}
		if inspect := entry.Get(inspectAnnotation); kind == kindHost && inspect.Given() {
			report.Warn(inspect.Place, "this annotation cannot be set here", "set ironicInspect on the node")
		}
	}
}

func kindFix(kind string, allowed []string) string {
	switch {
	case slices.Contains(nodeKinds, kind):
		return "move it to a node"
	case slices.Contains(clusterKinds, kind):
		return "move it to the cluster"
	default:
		return yamldoc.Suggest(kind, allowed, "use one of "+strings.Join(allowed, ", "))
	}
}
