package validate

import (
	"fmt"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// claim is a host's use of one address.
type claim struct {
	site string
	host int
	name string
	wire.Machine
	at yamldoc.Place
}

// SharedMachines refuses a BMC or a MAC address that two sites give: installing one would wipe
// the other's machine. Between the hosts of one site it warns.
func SharedMachines(c *catalog.Catalog) []contract.Problem {
	var problems []contract.Problem
	claims := map[string]claim{}
	use := func(c claim) {
		for _, key := range c.Lookups() {
			if first, taken := claims[key]; taken && (first.site != c.site || first.host != c.host) {
				problems = append(problems, c.clash(first), first.clash(c))
			}
		}
		for _, key := range c.Keys() {
			if _, taken := claims[key]; !taken {
				claims[key] = c
			}
		}
	}
	for _, u := range c.Units() {
		def, _ := u.Definition()
		for i, host := range def.Hosts {
			use(claim{u.ID.Name, i, host.Name, wire.NewMachine(host.BMC.Value, ""), host.BMC.Place})
			for _, mac := range host.MACs {
				use(claim{u.ID.Name, i, host.Name, wire.NewMachine("", mac.Value), mac.Place})
			}
		}
	}
	return problems
}

func (c claim) clash(other claim) contract.Problem {
	return contract.Problem{
		File: c.at.File, Line: c.at.Line, Field: c.at.Field, Warning: c.site == other.site,
		Cause: fmt.Sprintf("the host %s of the site %s has the same %s (%s:%d)",
			yamldoc.Quote(other.name), yamldoc.Quote(other.site), c.Shares(other.Machine), other.at.File, other.at.Line),
		Fix: "give each host its own",
	}
}
