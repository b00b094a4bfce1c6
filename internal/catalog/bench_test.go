package catalog

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/git"
)

// fleetOf gives each site a SiteConfig, a Secret and a policy set, in three files.
func fleetOf(sites int) files {
	repo := files{kust: "resources: [sites, policies]"}
	var generated, plain strings.Builder
	for i := range sites {
		name := fmt.Sprint("site-", i)
		repo["sites/"+name+".yaml"], repo["sites/"+name+"-secret.yaml"] = site(name), secret(name, "bmc")
		repo["policies/"+name+".yaml"] = template(name, "site: "+name, "Timing.yaml")
		generated.WriteString("- " + name + ".yaml\n")
		plain.WriteString("- " + name + "-secret.yaml\n")
	}
	return repo.with("sites/"+kust, "generators:\n"+generated.String()+"resources:\n"+plain.String(), "policies/"+kust, "generators:\n"+generated.String())
}

func (f files) commit(b *testing.B) git.Tree {
	dir := f.write(b)
	for _, args := range []string{"init -q", "add .", "-c user.name=t -c user.email=t@example.com -c maintenance.auto=false commit -qm add"} {
		cmd := exec.CommandContext(b.Context(), "git", strings.Fields(args)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		require.NoError(b, cmd.Run())
	}
	mirror, err := git.Open(b.TempDir(), git.Remote{URL: dir})
	require.NoError(b, err)
	head, err := mirror.Fetch(b.Context())
	require.NoError(b, err)
	tree, err := mirror.Tree(head)
	require.NoError(b, err)
	return tree
}

func BenchmarkFleet(b *testing.B) {
	for _, sites := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(sites), func(b *testing.B) {
			tree, shared := fleetOf(sites).commit(b), reference.tree(b)
			b.Run("first load", func(b *testing.B) {
				for b.Loop() {
					NewLoader(shared).Load("lab", tree, nil)
				}
			})
			loader := NewLoader(shared)
			c := loader.Load("lab", tree, nil)
			require.Len(b, c.Units(), 2*sites)
			b.Run("next load", func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					loader.Load("lab", tree, nil)
				}
			})
			b.Run("one site edited", func(b *testing.B) {
				edited := fleetOf(sites).with("sites/site-7.yaml", strings.Replace(site("site-7"), "true", "false", 1)).commit(b)
				b.ReportAllocs()
				for b.Loop() {
					c.Next(edited)
				}
			})
			cluster := placement.Cluster{Name: "site-7", Labels: map[string]string{"site": "site-7"}}
			policies, _ := c.PoliciesFor(cluster)
			require.Len(b, policies, 1)
			b.Run("next index of policies", func(b *testing.B) {
				for b.Loop() {
					c.indexPolicies()
				}
			})
			b.Run("policies of a site", func(b *testing.B) {
				for b.Loop() {
					c.PoliciesFor(cluster)
				}
			})
		})
	}
}
