package siteconfig

import (
	"errors"
	"slices"
	"strings"

	ignition "github.com/coreos/ignition/v2/config/v3_2"
	"github.com/coreos/ignition/v2/config/v3_2/types"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const unmergeableFix = "correct it to Ignition 3.2, or turn mergeDefaultMachineConfigs off"

// parseIgnition reads a config of version 2.2 to 3.2, and may change the map.
func parseIgnition(config render.Map, at yamldoc.Place, report *yamldoc.Report) types.Config {
	if strings.HasPrefix(render.TextAt(config, "ignition", "version"), "2.") {
		if err := upgradeIgnition(config); err != nil {
			report.Error(at, "the Ignition config cannot be merged: "+err.Error(), unmergeableFix)
			return types.Config{}
		}
	}
	parsed, findings, err := ignition.ParseCompatibleVersion(render.JSON(config))
	if err != nil {
		report.Error(at, "the Ignition config cannot be merged: "+yamldoc.Explain(err), unmergeableFix)
	}
	for _, finding := range findings.Entries {
		where := at
		where.Field += strings.TrimPrefix(finding.Context.String(), "$")
		message := yamldoc.Explain(errors.New(finding.Message))
		if finding.Kind.IsFatal() {
			report.Error(where, message, unmergeableFix)
		} else if strings.HasPrefix(strings.ToLower(message), "unused key") {
			report.Warn(where, "mergeDefaultMachineConfigs drops this field, which Ignition 3.2 does not have", "remove it")
		}
	}
	return parsed
}

// upgradeIgnition turns a config of version 2 into one of 3.2, as the machine config operator does.
func upgradeIgnition(config render.Map) error {
	if pruned(config["networkd"]) != nil {
		return errors.New("version 3 has no networkd section")
	}
	delete(config, "networkd")
	render.Ensure(config, "ignition")["version"] = types.MaxVersion.String()
	storage := render.MapAt(config, "storage")
	for _, section := range []string{"disks", "raid", "filesystems"} {
		if pruned(storage[section]) != nil {
			return errors.New("storage." + section + " of version 2 is not converted")
		}
	}
	for _, entry := range slices.Concat(mapsIn(storage["files"]), mapsIn(storage["directories"]), mapsIn(storage["links"])) {
		if filesystem := render.TextAt(entry, "filesystem"); filesystem != "root" && filesystem != "" {
			return errors.New("a path is on a file system other than root")
		}
		delete(entry, "filesystem")
	}
	for _, file := range mapsIn(storage["files"]) {
		upgradeFile(file)
	}
	systemd := render.MapAt(config, "systemd")
	for _, unit := range mapsIn(systemd["units"]) {
		if unit["enable"] == true && unit["enabled"] == nil {
			unit["enabled"] = true
		}
		delete(unit, "enable")
	}
	keepLastReversed(storage, "files", "path")
	keepLastReversed(systemd, "units", "name")
	return nil
}

func upgradeFile(file render.Map) {
	contents, appended := render.Ensure(file, "contents"), file["append"] == true
	delete(file, "append")
	if contents["source"] == nil {
		contents["source"] = ""
	}
	if appended {
		file["append"], file["overwrite"] = []any{contents}, false
		delete(file, "contents")
	} else if file["overwrite"] == nil {
		file["overwrite"] = true
	}
}

// keepLastReversed drops the repeats that version 2 allows and version 3 refuses. The operator
// walks the list backwards to do so and leaves it that way, and live clusters have that order.
func keepLastReversed(section render.Map, list, identity string) {
	entries := mapsIn(section[list])
	if len(entries) == 0 {
		return
	}
	seen := map[string]render.Map{}
	var kept []any
	for _, entry := range slices.Backward(entries) {
		later, repeated := seen[render.TextAt(entry, identity)]
		if !repeated {
			seen[render.TextAt(entry, identity)] = entry
			kept = append(kept, entry)
			continue
		}
		for _, dropin := range mapsIn(entry["dropins"]) {
			dropins, _ := later["dropins"].([]any)
			sameName := func(d render.Map) bool { return render.TextAt(d, "name") == render.TextAt(dropin, "name") }
			if !slices.ContainsFunc(mapsIn(dropins), sameName) {
				later["dropins"] = append(dropins, dropin)
			}
		}
	}
	section[list] = kept
}

func mapsIn(value any) []render.Map {
	list, _ := value.([]any)
	var found []render.Map
	for _, item := range list {
		if m, ok := item.(render.Map); ok {
			found = append(found, m)
		}
	}
	return found
}
