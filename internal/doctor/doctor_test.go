package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/tests/need"
)

// fakeHub serves some kinds, and reviews rights by some rules.
func fakeHub(t *testing.T, kinds []contract.ObjectKind, rules []rbacv1.PolicyRule) func() (*rest.Config, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var review authorizationv1.SelfSubjectAccessReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			asked := review.Spec.ResourceAttributes
			review.Status.Allowed = slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.APIGroups, asked.Group) && slices.Contains(rule.Verbs, asked.Verb) &&
					slices.Contains(rule.Resources, strings.TrimSuffix(asked.Resource+"/"+asked.Subresource, "/"))
			})
			_ = json.NewEncoder(w).Encode(review)
			return
		}
		if strings.HasSuffix(r.URL.Path, "/managedclusters") {
			_, _ = w.Write([]byte(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"}`))
			return
		}
		var list metav1.APIResourceList
		for _, kind := range append(kinds, contract.ObjectKind{APIVersion: "v1", Kind: "Service"}, kube.Namespace) {
			if strings.HasSuffix(r.URL.Path, "/"+kind.APIVersion) {
				list.APIResources = append(list.APIResources, metav1.APIResource{Kind: kind.Kind, Name: strings.ToLower(kind.Kind) + "s"})
			}
		}
		_ = json.NewEncoder(w).Encode(list)
	}))
	t.Cleanup(server.Close)
	return func() (*rest.Config, error) { return &rest.Config{Host: server.URL}, nil }
}

func repoWith(t *testing.T, manifest string) []Repo {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "objects.yaml"), []byte(manifest), 0o600))
	for _, args := range []string{"init --template=", "add --all", "-c user.name=Tests -c user.email=tests@example.com commit -m Begin"} {
		cmd := exec.Command("git", strings.Fields(args)...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, string(output))
	}
	return []Repo{{Name: "fleet", Remote: git.Remote{URL: dir}}}
}

const service = "apiVersion: v1\nkind: Service\nmetadata: {name: one, namespace: default}\n"

// worst returns a check's first finding that is not OK, or else its last.
func worst(t *testing.T, findings []Finding, check string) (found Finding) {
	t.Helper()
	for _, f := range findings {
		require.Equal(t, f.Status == OK, f.Fix == "", "anything but OK needs a fix: %+v", f)
		if f.Check == check && (found.Status == "" || found.Status == OK) {
			found = f
		}
	}
	return found
}

func TestThePrintedRulesMendTheRights(t *testing.T) {
	settings := Settings{Repos: repoWith(t, service), DataDir: t.TempDir(), Hubs: only(fakeHub(t, usualKinds, nil))}
	settings.Hubs[0].ReviewsTokens = true
	denied := worst(t, Examine(t.Context(), settings), checkRights)
	require.Equal(t, Failed, denied.Status)
	for _, resource := range []string{"services", "managedclusters/accept", "tokenreviews"} {
		require.Contains(t, denied.Fix, "["+resource+"]")
	}

	var rules []rbacv1.PolicyRule
	_, printed, _ := strings.Cut(denied.Fix, "\n")
	require.NoError(t, yaml.UnmarshalStrict([]byte(printed), &rules))
	settings.Hubs[0].Config = fakeHub(t, usualKinds, rules)
	for _, f := range Examine(t.Context(), settings) {
		require.Equal(t, OK, f.Status, f)
	}
}

func TestTheRolesOfDeployHaveTheRightsThatEachNeeds(t *testing.T) {
	rights := func(file string, observes bool) Status {
		data, err := os.ReadFile(filepath.Join(need.Root(t), "deploy", file))
		require.NoError(t, err)
		var rules []rbacv1.PolicyRule
		for document := range strings.SplitSeq(string(data), "\n---\n") {
			var role rbacv1.ClusterRole
			require.NoError(t, yaml.Unmarshal([]byte(document), &role))
			rules = append(rules, role.Rules...)
		}
		return worst(t, Examine(t.Context(), Settings{DataDir: t.TempDir(), Observes: observes, Hubs: only(fakeHub(t, usualKinds, rules))}), checkRights).Status
	}
	require.Equal(t, OK, rights("rights/rbac.yaml", false))
	require.Equal(t, OK, rights("observe/rbac.yaml", true))
	require.Equal(t, Failed, rights("observe/rbac.yaml", false))
}

func TestAMissingAPIFailsOnlyIfGitNeedsIt(t *testing.T) {
	settings := Settings{Repos: repoWith(t, service), DataDir: t.TempDir(), Hubs: only(fakeHub(t, usualKinds[1:], nil))}
	unused := worst(t, Examine(t.Context(), settings), checkAPIs)
	require.Equal(t, Warning, unused.Status)
	require.Contains(t, unused.Message, "ClusterDeployment")
	require.Contains(t, unused.Fix, "MultiClusterEngine")

	settings.Repos = repoWith(t, "apiVersion: hive.openshift.io/v1\nkind: ClusterDeployment\nmetadata: {name: one, namespace: default}\n")
	require.Equal(t, Failed, worst(t, Examine(t.Context(), settings), checkAPIs).Status)
}

func TestEveryCheckReportsWhenAllIsBroken(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer refusing.Close()
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	findings := Examine(t.Context(), Settings{
		Repos:        []Repo{{Name: "fleet", Remote: git.Remote{URL: strings.Replace(refusing.URL, "//", "//me:hunter2@", 1) + "/fleet.git"}}},
		ReferenceDir: filepath.Join(t.TempDir(), "absent"), DataDir: filepath.Join(file, "data"),
		Hubs:     only(func() (*rest.Config, error) { return &rest.Config{Host: refusing.URL}, nil }),
		Temporal: func(context.Context) (client.Client, error) { return nil, errors.New("no answer; start it") },
	})
	for check, fix := range map[string]string{
		checkGit: "the token", checkReference: "--reference", checkHub: "log in again", checkData: "--data-dir", checkTemporal: "start it",
	} {
		found := worst(t, findings, check)
		require.Equal(t, Failed, found.Status, check)
		require.Contains(t, found.Fix, fix)
		require.NotContains(t, found.Message, "hunter2")
	}
	require.Equal(t, Skipped, worst(t, findings, checkRights).Status)
}

func TestFilesAndTheReferenceAreCheckedWithNoHub(t *testing.T) {
	settings := Settings{DataDir: filepath.Join(t.TempDir(), "new", "data"), Hubs: only(func() (*rest.Config, error) { return nil, errors.New("none") })}
	for manifest, want := range map[string]Status{service: OK, "": Warning, "kind: [\n": Failed} {
		settings.Repos = repoWith(t, manifest)
		require.Equal(t, want, worst(t, Examine(t.Context(), settings), checkFiles).Status, manifest)
	}
	require.NoDirExists(t, filepath.Dir(settings.DataDir))

	examples := filepath.Join(need.Root(t), "examples")
	for dir, want := range map[string]Status{filepath.Join(examples, "reference"): OK, examples: Warning} {
		settings.ReferenceDir = dir
		require.Equal(t, want, worst(t, Examine(t.Context(), settings), checkReference).Status, dir)
	}
}

func TestAPortInUseIsNamedWithItsFlag(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	findings := examinePorts(map[string]int{"--temporal-port": 0, "--ui-port": listener.Addr().(*net.TCPAddr).Port})
	require.Len(t, findings, 1)
	require.Equal(t, Warning, findings[0].Status)
	require.Contains(t, findings[0].Fix, "--ui-port")
}

// only returns the one hub of a server that names none.
func only(config func() (*rest.Config, error)) []Hub {
	return []Hub{{Config: config, Paths: map[string][]string{"fleet": nil}}}
}
