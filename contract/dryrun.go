package contract

// DryRunCommands are those of a unit that have a DryRun.
var DryRunCommands = []string{CommandAdopt, CommandReinstall, CommandDeprovision}

// DryRun is what a command would do now.
type DryRun struct {
	UnitID
	// Incarnation is the provisioning that it was made for.
	Incarnation string `json:"incarnation,omitempty"`
	// Refusal says why the command would be refused. Nothing below is set with it.
	Refusal string `json:"refusal,omitempty"`
	// Adopted counts the objects that an adoption would take over. With anything Pending, it would pause the unit.
	Adopted int      `json:"adopted,omitempty"`
	Pending []string `json:"pending,omitempty"`
	// Preview is that of a deprovision, or of a reinstall's teardown.
	Preview *Preview `json:"preview,omitempty"`
}
