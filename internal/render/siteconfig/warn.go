package siteconfig

import (
	"slices"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The format accepts all that is checked here, and the hub or the installer then does not.

func warnOfCluster(f yamldoc.Field, v2 bool, report *yamldoc.Report) {
	render.CheckClusterName(report, f.Get("clusterName"))
	report.CheckLabels(f.Get("clusterLabels"))
	render.CheckCIDR(report, f.Get("clusterNetwork").Each("cidr")...)
	render.CheckCIDR(report, f.Get("machineNetwork").Each("cidr")...)
	render.CheckCIDR(report, f.Get("serviceNetwork").Items()...)
	render.CheckIP(report, slices.Concat(f.Get("apiVIPs").Items(), f.Get("ingressVIPs").Items())...)
	render.CheckIP(report, f.Get("apiVIP"), f.Get("ingressVIP"))
	warnOfJSON(f.Get("ignitionConfigOverride"), report)
	warnOfSuppression(f, clusterKinds, report)
	if data := f.Get("siteConfigMap"); data.Given() && !v2 {
		report.Warn(data.Place, "the field is ignored in "+V1, "set apiVersion to "+V2)
	}
	if old := f.Get("extraManifestPath"); old.Text() != "" && f.Get("extraManifests", "searchPaths").Given() {
		report.Warn(old.Place, "the field is ignored beside extraManifests.searchPaths", "add the directory to searchPaths")
	}
}

func warnOfNode(f yamldoc.Field, report *yamldoc.Report) {
	render.CheckBMC(report, f.Get("bmcAddress"))
	render.CheckMAC(report, f.Get("bootMACAddress"))
	render.CheckMAC(report, f.Get("nodeNetwork", "interfaces").Each("macAddress")...)
	report.Expect(f.Get("role"), master, "worker", "arbiter")
	report.Expect(f.Get("bootMode"), "UEFI", "UEFISecureBoot", "legacy")
	report.Expect(f.Get("automatedCleaningMode"), "disabled", "metadata")
	report.CheckLabels(f.Get("nodeLabels"))
	warnOfHints(f.Get("rootDeviceHints"), report)
	warnOfJSON(f.Get("installerArgs"), report)
	warnOfJSON(f.Get("ignitionConfigOverride"), report)
	warnOfSuppression(f, nodeKinds, report)
}

var (
	textHints = []string{"deviceName", "hctl", "model", "vendor", "serialNumber", "wwn", "wwnWithExtension", "wwnVendorExtension"}
	allHints  = append([]string{"minSizeGigabytes", "rotational"}, textHints...)
)

// warnOfHints matters more than most: with its hint dropped, a host installs on any disk.
func warnOfHints(hints yamldoc.Field, report *yamldoc.Report) {
	for key, f := range hints.Entries() {
		_, isText := f.Value().(string)
		if !slices.Contains(allHints, key) {
			report.Warn(f.Place, "the hub knows no such hint", yamldoc.Suggest(key, allHints, "remove it"))
		} else if f.Given() && !isText && slices.Contains(textHints, key) {
			report.Warn(f.Place, "the hub takes only text here", "put it in quotes")
		}
	}
}

func warnOfJSON(f yamldoc.Field, report *yamldoc.Report) {
	if fault := render.JSONFault(f.Text()); fault != "" {
		report.Warn(f.Place, fault, "correct it, or the installer will refuse it")
	}
}

func warnOfSuppression(f yamldoc.Field, allowed []string, report *yamldoc.Report) {
	for _, entry := range f.Get("crSuppression").Items() {
		if kind := entry.Text(); !slices.Contains(allowed, kind) {
			report.Warn(entry.Place, yamldoc.Quote(kind)+" suppresses nothing here", kindFix(kind, allowed))
		}
	}
}
