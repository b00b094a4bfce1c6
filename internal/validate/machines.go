package validate

import (
	"fmt"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/render"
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
	// rivals are the later claims of other hosts to the address, one for each.
	rivals []*claim
}

func (c *claim) isOf(other *claim) bool { return c.site == other.site && c.host == other.host }

// SharedMachines refuses a BMC or a MAC address that two sites give: installing one would wipe
// the other's machine. Between the hosts of one site it warns.
func SharedMachines(catalogs ...*catalog.Catalog) (problems []contract.Problem) {
	var contested []*claim
	claims := map[string]*claim{}
	use := func(c *claim) {
		for _, key := range c.Lookups() {
			first := claims[key]
			if first == nil || first.isOf(c) || len(first.rivals) > 0 && first.rivals[len(first.rivals)-1].isOf(c) {
				continue
			}
			if first.rivals = append(first.rivals, c); len(first.rivals) == 1 {
				contested = append(contested, first)
			}
		}
		for _, key := range c.Keys() {
			if claims[key] == nil {
				claims[key] = c
			}
		}
	}
	var units []*catalog.Unit
	for _, c := range catalogs {
		units = append(units, c.Units()...)
	}
	for _, u := range units {
		def, _ := u.Definition()
		for i, host := range def.Hosts {
			use(&claim{u.ID.Name, i, host.Name, wire.NewMachine(host.BMC.Value, ""), host.BMC.Place, nil})
			for _, mac := range host.MACs {
				use(&claim{u.ID.Name, i, host.Name, wire.NewMachine("", mac.Value), mac.Place, nil})
			}
		}
	}
	for _, first := range contested {
		problems = append(problems, first.clashes()...)
	}
	return problems
}

// clashes has a problem for each host with the address.
func (c *claim) clashes() []contract.Problem {
	sites := []string{yamldoc.Quote(c.site)}
	for _, rival := range c.rivals {
		sites = append(sites, yamldoc.Quote(rival.site))
	}
	var all string
	if sites = render.Distinct(sites); len(sites) > 2 {
		all = fmt.Sprintf(", and %d sites share it: %s", len(sites), someOf(sites))
	}
	clash := func(of, other *claim) contract.Problem {
		return contract.Problem{
			File: of.at.File, Line: of.at.Line, Field: of.at.Field, Warning: len(sites) == 1,
			Cause: fmt.Sprintf("the host %s of the site %s has the same %s (%s:%d)%s",
				yamldoc.Quote(other.name), yamldoc.Quote(other.site), of.Shares(other.Machine), other.at.File, other.at.Line, all),
			Fix: "give each host its own", Mistake: fmt.Sprint("machine ", c.Machine),
		}
	}
	problems := []contract.Problem{clash(c, c.rivals[0])}
	for _, rival := range c.rivals {
		problems = append(problems, clash(rival, c))
	}
	return problems
}

// maxNamed is how many sites or places a message lists.
const maxNamed = 10

func someOf(names []string) string {
	if more := len(names) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), more)
	}
	return strings.Join(names, ", ")
}
