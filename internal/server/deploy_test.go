package server

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

func manifestsOf[T any](t *testing.T, kind, pattern string) (objects []T) {
	files, err := filepath.Glob("../../deploy/" + pattern)
	require.NoError(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		for document := range strings.SplitSeq(string(data), "\n---\n") {
			if strings.Contains(document, "\nkind: "+kind+"\n") {
				objects = append(objects, *new(T))
				require.NoError(t, yaml.UnmarshalStrict([]byte(document), &objects[len(objects)-1]))
			}
		}
	}
	require.NotEmpty(t, objects)
	return objects
}

var partsOf = map[string]Parts{"serve": wholeServer, "worker": {Worker: true}, "api": {API: true}}

func TestEveryPodOfDeployHasValidSettings(t *testing.T) {
	t.Setenv(approvalKeyVariable, strings.Repeat("k", 32))
	tls := t.TempDir()
	writePair(t, filepath.Join(tls, "tls"), "ztpflow.test")
	for _, base := range []string{"single", "replicated", "observe"} {
		mounts := strings.NewReplacer("/etc/ztpflow/config", "../../deploy/"+base, "/etc/ztpflow/tls", tls)
		for _, deployment := range manifestsOf[appsv1.Deployment](t, "Deployment", base+"/*.yaml") {
			args := strings.Fields(mounts.Replace(strings.Join(deployment.Spec.Template.Spec.Containers[0].Args, " ")))
			require.Contains(t, partsOf, args[0])
			flags, err := settingsOf(t, partsOf[args[0]], args[1:]...)
			require.NoError(t, err, deployment.Name)
			// An overlay replaces the configuration file, so the setting must not be in there.
			require.True(t, flags.observe || slices.Contains(args, "--require-approval"), deployment.Name)
		}
	}
}

func TestDeletingABaseLeavesTheLedgersAndTheDatabase(t *testing.T) {
	bases, err := filepath.Glob("../../deploy/*/kustomization.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, bases)
	for _, base := range bases {
		built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), filepath.Dir(base))
		require.NoError(t, err)
		for _, object := range built.Resources() {
			require.NotEqual(t, "PersistentVolumeClaim", object.GetKind(), base)
			require.NotEqual(t, "Namespace ztpflow", object.GetKind()+" "+object.GetName(), base)
		}
	}
}

func TestComposeSetsOnlyVariablesThatExist(t *testing.T) {
	data, err := os.ReadFile("../../docker-compose.yaml")
	require.NoError(t, err)
	var compose struct {
		Shared struct{ Environment map[string]string } `json:"x-ztpflow"`
	}
	require.NoError(t, yaml.Unmarshal(data, &compose))
	require.NotEmpty(t, compose.Shared.Environment)
	flags := AddFlags(&pflag.FlagSet{}, wholeServer).set
	for name := range compose.Shared.Environment {
		if flag, ours := strings.CutPrefix(name, "ZTPFLOW_"); ours && name != approvalKeyVariable && name != "ZTPFLOW_TOKEN" {
			require.NotNil(t, flags.Lookup(strings.ToLower(strings.ReplaceAll(flag, "_", "-"))), name)
		}
	}
}

func TestObserverMayReadWhatAWorkerMayAndDoNothingElse(t *testing.T) {
	rights := func(file string) (all []string) {
		for _, rule := range manifestsOf[rbacv1.ClusterRole](t, "ClusterRole", file)[0].Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, verb+" "+resource+"."+strings.Join(rule.APIGroups, ","))
				}
			}
		}
		return all
	}
	reads := slices.DeleteFunc(rights("rights/rbac.yaml"), func(right string) bool {
		return !slices.Contains([]string{"get", "list", "watch"}, strings.Fields(right)[0])
	})
	require.ElementsMatch(t, reads, rights("observe/rbac.yaml"))
}

func TestTheAPIsPodsGetNoTokenOfGit(t *testing.T) {
	container := manifestsOf[appsv1.Deployment](t, "Deployment", "replicated/api.yaml")[0].Spec.Template.Spec.Containers[0]
	require.Empty(t, container.EnvFrom)
	var secrets []string
	for _, variable := range container.Env {
		if variable.ValueFrom != nil {
			require.Equal(t, variable.Name, variable.ValueFrom.SecretKeyRef.Key)
			require.NotContains(t, variable.Name, "_TOKEN")
			secrets = append(secrets, variable.Name)
		}
	}
	require.Subset(t, secrets, []string{approvalKeyVariable, "ZTPFLOW_WEBHOOK_SECRET", "ZTPFLOW_NOTIFY_URL", "ZTPFLOW_NOTIFY_SECRET", "TEMPORAL_API_KEY"})
}

func TestComposeRunsTheTemporalThatTheTestsDo(t *testing.T) {
	compose, err := os.ReadFile("../../docker-compose.yaml")
	require.NoError(t, err)
	module, err := os.ReadFile("../../go.mod")
	require.NoError(t, err)
	version := regexp.MustCompile(`go.temporal.io/server v(\S+)`).FindStringSubmatch(string(module))[1]
	for _, image := range []string{"server", "admin-tools"} {
		require.Contains(t, string(compose), "image: temporalio/"+image+":"+version+"\n")
	}
}
