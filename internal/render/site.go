package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// What follows is common to the two formats that define a site.

// MaxNodes is the most nodes in one cluster.
const MaxNodes = 2000

// CheckNodeCount tells whether a cluster is within MaxNodes, and reports it if not.
func CheckNodeCount(r *yamldoc.Report, nodes yamldoc.Field) bool {
	if len(nodes.Items()) > MaxNodes {
		r.Error(nodes.Place, fmt.Sprintf("the cluster has more than the limit of %d nodes", MaxNodes), "remove some")
		return false
	}
	return true
}

// DetectedLabels returns the labels of a ManagedCluster that ask the hub to fill them in.
func DetectedLabels() map[string]string {
	return map[string]string{"vendor": "auto-detect", "cloud": "auto-detect"}
}

// Host is a machine of a site. An address that the document lacks is empty.
type Host struct {
	Name string
	BMC  Address
	// MACs are the boot address and then the interfaces', which often repeat it.
	MACs []Address
}

// Address is a BMC's or an interface's address as it was written.
type Address struct {
	Value string
	yamldoc.Place
}

// HostsOf reads the addresses of a list of nodes.
func HostsOf(nodes yamldoc.Field) (hosts []Host) {
	for _, node := range nodes.Items() {
		bmc := node.Get("bmcAddress")
		host := Host{Name: node.Get("hostName").Text(), BMC: Address{bmc.Text(), bmc.Place}}
		macs := node.Get("nodeNetwork", "interfaces").Each("macAddress")
		for _, mac := range slices.Insert(macs, 0, node.Get("bootMACAddress")) {
			if mac.Text() != "" {
				host.MACs = append(host.MACs, Address{mac.Text(), mac.Place})
			}
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// JSONFault returns why text is not JSON, or "" if it is, or is empty.
func JSONFault(text string) string {
	var raw json.RawMessage
	if err := json.Unmarshal([]byte(text), &raw); err != nil && text != "" {
		return "the text is not valid JSON: " + yamldoc.Explain(err)
	}
	return ""
}

// InstallConfig is what overrides a cluster's install-config.yaml. Its text is that of the
// generators that ztpflow replaces, so that taking over a hub changes no annotation.
type InstallConfig struct {
	// Partitioned is the user's JSON with the CPU partitioning mode in it.
	Partitioned string
	// Whole also has the network type.
	Whole string
}

// NewInstallConfig adds a cluster's settings to the JSON object that a field may hold.
func NewInstallConfig(overrides yamldoc.Field, networkType, cpuPartitioning string, report *yamldoc.Report) InstallConfig {
	text := strings.TrimLeft(overrides.Text(), " \t\n")
	config := Map{}
	if text != "" {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		fault := JSONFault(text)
		if fault == "" && (text[0] != '{' || decoder.Decode(&config) != nil) {
			fault = "the text is not a JSON object"
		}
		if fault == "" && config["networking"] != nil && MapAt(config, "networking") == nil {
			fault = `"networking" is not a JSON object`
		}
		if fault != "" {
			report.Error(overrides.Place, fault, `write it like {"capabilities":{"baselineCapabilitySet":"None"}}`)
			return InstallConfig{}
		}
	}
	if cpuPartitioning == "AllNodes" {
		config["cpuPartitioningMode"] = cpuPartitioning
		text = string(JSON(config))
	}
	if _, has := config["networking"]; has || len(config) == 0 {
		Ensure(config, "networking")["networkType"] = networkType
		return InstallConfig{Partitioned: text, Whole: string(JSON(config))}
	}
	networking := string(JSON(Map{"networkType": networkType}))
	return InstallConfig{Partitioned: text, Whole: `{"networking":` + networking + "," + text[1:]}
}
