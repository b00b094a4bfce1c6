package bench

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

const (
	sitePrefix      = "cell-"
	sitesPerFolder  = 100
	policyNamespace = "ztp-bench"
	// group is a label of every site.
	group = "du"
)

// site is the same for the same seed and number. One in twenty has three nodes.
func site(n int) h.Site {
	random := rand.New(rand.NewPCG(uint64(*seed), uint64(n)))
	s := h.Site{Name: fmt.Sprintf("%s%05d", sitePrefix, n), Labels: map[string]string{"region": fmt.Sprint("r", random.IntN(30)), "du-profile": "4.18", "group": group}}
	if random.IntN(20) == 0 {
		s.Nodes = 3
	}
	return s
}

func folderOf(n int) string { return fmt.Sprintf("area-%03d/", n/sitesPerFolder) }

func definition(n int, s h.Site) h.Files {
	return h.Files{folderOf(n) + s.Name + ".yaml": s.Definition()}
}

// sites are the first so many, each with a file for its SiteConfig and one for its namespace and secrets.
type sites int

func (count sites) Files() h.Files {
	files := count.kustomizations()
	for n := range int(count) {
		maps.Copy(files, filesOf(n, site(n)))
	}
	return files
}

func filesOf(n int, s h.Site) h.Files {
	return h.Files{folderOf(n) + s.Name + ".yaml": s.Definition(), folderOf(n) + s.Name + "-secrets.yaml": s.Objects()}
}

func (count sites) kustomizations() h.Files {
	files, generators, resources := h.Files{}, map[string][]string{}, map[string][]string{}
	for n := range int(count) {
		name, folder := site(n).Name, folderOf(n)
		generators[folder], resources[folder] = append(generators[folder], name+".yaml"), append(resources[folder], name+"-secrets.yaml")
	}
	for folder := range generators {
		files[folder+"kustomization.yaml"] = h.Kustomization(generators[folder], resources[folder])
	}
	return files
}

type asPart h.Files

func (p asPart) Files() h.Files { return h.Files(p) }

type withoutSecrets struct{ sites }

func (w withoutSecrets) Files() h.Files {
	files := w.kustomizations()
	for n := range int(w.sites) {
		s := site(n)
		s.NoSecrets = true
		maps.Copy(files, filesOf(n, s))
	}
	return files
}

// hubsShare are the folders of one hub, where hubs take them in turn.
type hubsShare struct {
	sites
	hub, hubs int
}

func (s hubsShare) Files() h.Files {
	files := s.sites.Files()
	for n := 0; n < int(s.sites); n += sitesPerFolder {
		if n/sitesPerFolder%s.hubs != s.hub {
			maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasPrefix(name, folderOf(n)) })
		}
	}
	return files
}

// policies is a set with so many waves, for every site.
func policies(count int) h.Set {
	set := h.Set{Name: "common", Group: group}
	for wave := range count {
		set.Policies = append(set.Policies, h.Policy{Name: fmt.Sprint("p", wave), Wave: wave + 1})
	}
	return set
}

// rolloutFile writes a rollout of the first of those to every site.
func rolloutFile(b *testing.B, atATime int) string {
	path := filepath.Join(b.TempDir(), "rollout.yaml")
	text := fmt.Sprintf("apiVersion: ztpflow.io/v1\nkind: Rollout\nmetadata: {name: bench}\n"+
		"spec: {selectors: [group=%s], policies: [%s], maxConcurrency: %d}\n", group, policies(1).Root("p0"), atATime)
	require.NoError(b, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (count sites) hosts() (hosts int) {
	for n := range int(count) {
		hosts += len(site(n).Hosts())
	}
	return hosts
}

// templates are so many PolicyGenTemplates, each of one policy for one site.
type templates int

func (count templates) Files() h.Files {
	files := h.Files{"policies/namespace.yaml": h.Namespace(policyNamespace)}
	var generators []string
	for n := range int(count) {
		name := site(n).Name
		generators = append(generators, name+".yaml")
		files["policies/"+name+".yaml"] = fmt.Sprintf(`apiVersion: ran.openshift.io/v1
kind: PolicyGenTemplate
metadata: {name: %[1]s, namespace: %[2]s}
spec:
  bindingRules: {site: %[1]s}
  mcp: master
  sourceFiles:
    - {fileName: SriovNetwork.yaml, policyName: config, metadata: {name: fronthaul}, spec: {resourceName: fronthaul, vlan: %[3]d}}
    - {fileName: SriovNetwork.yaml, policyName: config, metadata: {name: midhaul}, spec: {resourceName: midhaul, vlan: 4001}}
`, name, policyNamespace, 1+n%4000)
	}
	files["policies/kustomization.yaml"] = h.Kustomization(generators, []string{"namespace.yaml"})
	return files
}

// reference returns a copy of the vendor's whole reference directory.
func reference(b *testing.B) string {
	dir := filepath.Join(b.TempDir(), "reference")
	require.NoError(b, os.CopyFS(dir, os.DirFS(need.Shared(b, "conformance/reference"))))
	return dir
}
