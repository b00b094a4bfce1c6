package review

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/catalog"
)

// files are by name. An empty one is removed.
type files map[string]string

// repo is a checkout with the folders sites and policies.
type repo struct {
	t testing.TB
	catalog.Checkout
	Settings
}

const (
	subscription = `apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: timing, namespace: ptp, annotations: {ran.openshift.io/ztp-deploy-wave: "2"}}
spec: {channel: stable}
`
	journal = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: journal}\ndata: {size: small}\n"
)

// newRepo commits the sites s0, s1 and so on, all in the group du, and more files.
func newRepo(t testing.TB, sites int, more files) *repo {
	r := &repo{t, catalog.Checkout{Dir: t.TempDir(), Paths: []string{"sites", "policies"}}, Settings{Repo: "lab", MaxEnforced: 2}}
	r.Reference = filepath.Join(r.Dir, "reference")
	all := files{
		"reference/extra-manifest/journal.yaml": journal, "reference/source-crs/Timing.yaml": subscription,
		"policies/namespace.yaml": object("Namespace", "", "ztp"), "sites/namespace.yaml": object("Namespace", "", "shared"),
	}
	for i := range sites {
		all[fmt.Sprintf("sites/s%d.yaml", i)] = site(fmt.Sprint("s", i))
	}
	maps.Copy(all, more)
	r.git("init", "-q", "-b", "main")
	r.write(all)
	r.commit("Start")
	return r
}

func (r *repo) git(args ...string) {
	r.t.Helper()
	options := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false", "-c", "gc.auto=0"}
	cmd := exec.CommandContext(r.t.Context(), "git", append(options, args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, string(out))
}

func (r *repo) commit(message string) {
	r.git("add", "-A")
	r.git("commit", "-q", "-m", message)
}

func (r *repo) write(changed files) {
	for name, text := range changed {
		name = filepath.Join(r.Dir, name)
		if text == "" {
			require.NoError(r.t, os.Remove(name))
			continue
		}
		require.NoError(r.t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(r.t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func (r *repo) against(base string) Report {
	r.t.Helper()
	head, err := r.Load(r.Repo)
	require.NoError(r.t, err)
	report, err := Compare(r.t.Context(), r.Checkout, head, base, r.Settings)
	require.NoError(r.t, err)
	return report
}

// after reviews an edit that is not committed.
func (r *repo) after(changed files) Report {
	r.t.Helper()
	r.write(changed)
	return r.against("HEAD")
}

// with takes pairs of old and new text.
func with(text string, edits ...string) string { return strings.NewReplacer(edits...).Replace(text) }

func macOf(host string) string {
	sum := crc32.ChecksumIEEE([]byte(host))
	return fmt.Sprintf("02:00:%02x:%02x:%02x:%02x", byte(sum>>24), byte(sum>>16), byte(sum>>8), byte(sum))
}

func node(name, role string) string {
	return fmt.Sprintf(`    - hostName: %s
      role: %s
      bmcAddress: redfish://bmc.%[1]s/redfish/v1/Systems/1
      bmcCredentialsName: {name: bmc}
      bootMACAddress: "%[3]s"
`, name, role, macOf(name))
}

func site(name string) string {
	return fmt.Sprintf(`apiVersion: ran.openshift.io/v1
kind: SiteConfig
spec:
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release-1
  clusters:
  - clusterName: %s
    clusterLabels: {group: du, site: %[1]s}
    serviceNetwork: [172.30.0.0/16]
    nodes:
`, name) + node("du."+name, "master")
}

func instance(name string) string {
	return fmt.Sprintf(`apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: %s, namespace: %[1]s}
spec:
  clusterName: %[1]s
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release-1
  serviceNetwork: [{cidr: 172.30.0.0/16}]
  extraLabels: {ManagedCluster: {group: du, site: %[1]s}}
  templateRefs: [{name: ai-cluster-templates-v1, namespace: acm}]
  nodes:
`, name) + node("du."+name, "master") + "      templateRefs: [{name: ai-node-templates-v1, namespace: acm}]\n"
}

func object(kind, namespace, name string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {name: %s, namespace: %q}\n", kind, name, namespace)
}

// template is a set with the one policy ztp/NAME-config.
func template(name, rules, action string) string {
	return fmt.Sprintf(`apiVersion: ran.openshift.io/v1
kind: PolicyGenTemplate
metadata: {name: %s, namespace: ztp}
spec:
  bindingRules: {%s}
  remediationAction: %s
  sourceFiles:
  - {fileName: Timing.yaml, policyName: config, spec: {channel: stable}}
`, name, rules, action)
}

// written is the policy ztp/own as people write one, around some entries of object-templates.
func written(selector, action, pruning, entries string) string {
	return fmt.Sprintf(`apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: own, namespace: ztp}
spec:
  remediationAction: %s
  policy-templates:
  - objectDefinition:
      apiVersion: policy.open-cluster-management.io/v1
      kind: ConfigurationPolicy
      metadata: {name: own}
      spec: {pruneObjectBehavior: %s, object-templates: [%s]}
---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: {name: own, namespace: ztp}
spec: {clusterSelector: {matchLabels: {%s}}}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: own, namespace: ztp}
placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: own}
subjects: [{apiGroup: policy.open-cluster-management.io, kind: Policy, name: own}]
`, action, pruning, entries, selector)
}

func wrapped(kind, name, rest string) string {
	return fmt.Sprintf("{complianceType: musthave, objectDefinition: {apiVersion: v1, kind: %s, metadata: {name: %s}, %s}}", kind, name, rest)
}

func heldText(r Report) string {
	return strings.Join(each(r.Held, func(h Hold) string { return h.String() + ": " + strings.Join(h.Reasons, "\n") }), "\n")
}

func atOnce(r Report) []string {
	return each(r.AtOnce, func(a Action) string {
		return fmt.Sprintf("%s %s %v held=%v", a.Effect, a.Object.Name, a.Sites, a.Held)
	})
}

func changes(units []Unit) []string {
	return each(units, func(u Unit) string { return fmt.Sprint(u.Change, " ", u.Name) })
}
