package siteconfig

import (
	"cmp"
	"slices"

	ignition "github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	kindMachineConfig = "MachineConfig"
	roleLabel         = "machineconfiguration.openshift.io/role"
	mergedPrefix      = "predefined-extra-manifests-"
)

// machineSettings is the spec of a MachineConfig.
type machineSettings struct {
	Config          render.Map `json:"config"`
	KernelArguments []string   `json:"kernelArguments"`
	Extensions      []string   `json:"extensions"`
	FIPS            bool       `json:"fips"`
	KernelType      string     `json:"kernelType"`
	OSImage         string     `json:"osImageURL"`
	ExtensionsImage string     `json:"baseOSExtensionsContainerImage"`
}

// mergeMachineConfigs replaces the MachineConfigs of each role by one.
func (b *builder) mergeMachineConfigs(set manifestSet) {
	groups := map[string][]*manifest{}
	for _, key := range render.SortedKeys(set) {
		m := set[key]
		if m.machineConfig == nil {
			continue
		}
		role := m.machineConfig.Top().Get("metadata", "labels", roleLabel)
		if role.Text() == "" {
			b.report.Warn(role.Place, "a MachineConfig with no role is not merged", "give it this label")
			continue
		}
		groups[role.Text()] = append(groups[role.Text()], m)
		delete(set, key)
	}
	for _, role := range render.SortedKeys(groups) {
		group, key := groups[role], mergedPrefix+role+".yaml"
		slices.SortStableFunc(group, func(x, y *manifest) int { return cmp.Compare(x.machineConfig.Name, y.machineConfig.Name) })
		if other, clash := set[key]; clash {
			b.report.Error(b.manifests.at, yamldoc.Quote(other.path)+" has the name of the merged MachineConfig", "rename it")
		}
		members := []string{"merged"}
		for _, m := range group {
			members = append(members, m.digest, m.path)
		}
		set[key], _ = render.Memo(b.in.Cache, render.Digest(members...), func() (*manifest, int, error) {
			m := mergeGroup(role, group)
			return m, len(m.text), nil
		})
		b.report.Add(set[key].problems...)
	}
}

func mergeGroup(role string, group []*manifest) *manifest {
	var report yamldoc.Report
	all := machineSettings{KernelType: "default"}
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	for _, m := range group {
		var one machineSettings
		spec := m.machineConfig.Top().Get("spec")
		yamldoc.Decoder{Report: &report}.Decode(spec, &one)
		all.add(one)
		if len(one.Config) > 0 {
			warnOfLostFalse(spec.Get("config"), &report)
			config = ignition.Merge(config, parseIgnition(one.Config, spec.Get("config").Place, &report))
		}
	}
	for i := range config.Storage.Files {
		if file := &config.Storage.Files[i]; file.Overwrite == nil {
			file.Overwrite = new(true)
		}
	}
	at := group[0].machineConfig.Top().Place
	content := render.Map{
		"apiVersion": "machineconfiguration.openshift.io/v1",
		"kind":       kindMachineConfig,
		"metadata":   render.Map{"name": mergedPrefix + role, "labels": render.Map{roleLabel: role}},
		"spec": pruned(render.Map{
			"config":                         render.FromJSON[render.Map](render.JSON(config)),
			"kernelArguments":                render.List(render.Distinct(all.KernelArguments)),
			"extensions":                     render.List(all.Extensions),
			"fips":                           all.FIPS,
			"kernelType":                     all.KernelType,
			"osImageURL":                     all.OSImage,
			"baseOSExtensionsContainerImage": all.ExtensionsImage,
		}),
	}
	text := stampedText(content, at, &report)
	return &manifest{path: at.File, text: text, problems: report.Problems()}
}

func (s *machineSettings) add(next machineSettings) {
	s.KernelArguments = append(s.KernelArguments, next.KernelArguments...)
	s.Extensions = append(s.Extensions, next.Extensions...)
	s.FIPS = s.FIPS || next.FIPS
	s.OSImage = cmp.Or(next.OSImage, s.OSImage)
	s.ExtensionsImage = cmp.Or(next.ExtensionsImage, s.ExtensionsImage)
	if next.KernelType == "realtime" {
		s.KernelType = next.KernelType
	}
}

func warnOfLostFalse(config yamldoc.Field, report *yamldoc.Report) {
	for _, unit := range config.Get("systemd", "units").Items() {
		if enabled := unit.Get("enabled"); enabled.Value() == false {
			const cause = "mergeDefaultMachineConfigs drops this false, so the unit is not disabled"
			report.Warn(enabled.Place, cause, "use mask: true, or do not merge")
		}
	}
}

// pruned returns a value without any false, zero or empty part, or nil if nothing is left.
func pruned(value any) any {
	switch value := value.(type) {
	case render.Map:
		for key, entry := range value {
			if value[key] = pruned(entry); value[key] == nil {
				delete(value, key)
			}
		}
		if len(value) == 0 {
			return nil
		}
	case []any:
		var kept []any
		for _, item := range value {
			if item = pruned(item); item != nil {
				kept = append(kept, item)
			}
		}
		if kept == nil {
			return nil
		}
		return kept
	case bool, int64, string:
		if value == false || value == int64(0) || value == "" {
			return nil
		}
	}
	return value
}
