package siteconfig_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

func keys(r rendertest.Result) []string {
	data, _ := r.Get("ConfigMap/oslo", "data").(render.Map)
	return render.SortedKeys(data)
}

func manifest(t *testing.T, r rendertest.Result, key string, path ...any) any {
	t.Helper()
	text, _ := r.Get("ConfigMap/oslo", "data", key).(string)
	docs, problems := yamldoc.Parse(key, []byte(text))
	require.Empty(t, problems)
	require.Len(t, docs, 1)
	return rendertest.At(docs[0].Map(), path...)
}

func TestWhichManifestsAClusterGets(t *testing.T) {
	repo := files{
		"a/one.yaml": note("first"), "a/two.txt": note("two"), "a/.hidden": "x", "a/empty.yaml": "", "a/below/x.yaml": "x",
		"b/one.yaml": note("second"), "none/.gitkeep": "",
	}
	for cluster, want := range map[string][]string{
		"":                                       {"base.yaml"},
		"extraManifestPath: a,":                  {"base.yaml", "one.yaml", "two.txt"},
		"extraManifests: {searchPaths: []},":     nil,
		"extraManifests: {searchPaths: [none]},": nil,
		"extraManifests: {searchPaths: [b]}, extraManifestPath: a,":                                        {"one.yaml"},
		"extraManifestPath: a, extraManifests: {filter: {exclude: [base.yaml]}},":                          {"one.yaml", "two.txt"},
		"extraManifestPath: a, extraManifests: {filter: {inclusionDefault: EXCLUDE, include: [two.txt]}},": {"two.txt"},
	} {
		require.Equal(t, want, keys(caseOf(oslo(cluster, ""), repo).Run(t)), cluster)
	}
	r := caseOf(oslo("extraManifests: {searchPaths: [a, b]},", ""), repo).Run(t)
	require.Equal(t, "kind: Note\nmetadata:\n    annotations:\n        ran.openshift.io/ztp-gitops-generated: '{}'\n    name: second\n", r.Get("ConfigMap/oslo", "data", "one.yaml"))
}

func TestALocalDirectoryHidesTheReference(t *testing.T) {
	c := caseOf(oslo("", ""), files{"hub/extra-manifest/own.yaml": note("own")})
	c.Base = "hub"
	r := c.Run(t)
	require.Equal(t, []string{"own.yaml"}, keys(r))
	require.Contains(t, r.Warnings(), "hub/extra-manifest: this directory is used in place of the reference's")
	require.Equal(t, render.Reads{Repo: []string{"hub/extra-manifest"}}, r.Definitions[0].Reads(c.Inputs()))
}

func TestTheReferenceIsAskedForOnlyWhenNeeded(t *testing.T) {
	errorsOf := func(cluster string) string {
		c := caseOf(oslo(cluster, ""), nil)
		c.Reference = nil
		return c.Run(t).Errors()
	}
	require.Contains(t, errorsOf(""), "pass --reference")
	require.Empty(t, errorsOf("extraManifests: {searchPaths: []},"))
	require.Empty(t, errorsOf("crSuppression: [ConfigMap],"))
	require.Empty(t, errorsOf("extraManifests: {filter: {inclusionDefault: exclude}},"))
}

func TestBadManifestsAreRefused(t *testing.T) {
	repo := files{"clash/base.yaml": note("x"), "prose/README": "Read me.", "bad/a.tmpl": "\n{{ .Data.Nope }}", "loop/a.tmpl": "{{ range 999999999 }}{{ end }}"}
	for cluster, want := range map[string]string{
		"extraManifestPath: clash,":                        `"clash/base.yaml" has the name of "<reference>/extra-manifest/base.yaml"`,
		"extraManifestPath: prose,":                        "prose/README:1: the document is text, not a map",
		"extraManifests: {searchPaths: [prosa]},":          `"prosa" does not exist; did you mean "prose"?`,
		"extraManifests: {searchPaths: [bad]},":            "bad/a.tmpl:2: at <.Data.Nope>",
		"extraManifests: {searchPaths: [loop]},":           "limit",
		"extraManifests: {filter: {exclude: [base.yml]}},": `"base.yml" is not among the extra manifests; did you mean "base.yaml"?`,
	} {
		require.Contains(t, caseOf(oslo(cluster, ""), repo).Run(t).Errors(), want)
	}
}

func TestNoDocumentIsLostInSilence(t *testing.T) {
	r := caseOf(oslo("extraManifests: {searchPaths: [a]},", ""), files{"a/two": note("one") + "---\n" + note("two"), "a/none": "# later\n"}).Run(t)
	require.Equal(t, []string{"two"}, keys(r))
	require.Regexp(t, `(?s)name: one\n---\n.*name: two`, r.Get("ConfigMap/oslo", "data", "two"))
	require.Contains(t, r.Warnings(), "a/none:1: the file holds no manifest")
	require.Contains(t, r.Warnings(), "a/two:4: all documents of this file are installed")
}

const (
	diskTemplate = `{{ range .Data.Nodes }}{{ if eq .Role $.Role }}{{ range .DiskPartition }}{{ range .Partitions -}}
spec: {label: {{ .Label }}, unit: '{{ .MountFileName }}', format: {{ .FileSystemFormat }}, encryption: "{{ $.Data.DiskEncryption.Type }}"}
{{ end }}{{ end }}{{ end }}{{ end }}`
	partitioned = "diskPartition: [{device: /dev/sda, partitions: [{mount_point: /var/edge-data/, size: 1, start: 25000}]}]"
)

func TestATemplateRunsForEachRole(t *testing.T) {
	r := caseOf(oslo("extraManifests: {searchPaths: [a]}, diskEncryption: {},", partitioned+"}, {hostName: n2, role: worker"),
		files{"a/disk.yaml.tmpl": diskTemplate, "a/role.yaml.tmpl": "\uFEFFrole: {{ .Role }}\r\n"}).Run(t)
	require.Equal(t, []string{"master-disk.yaml", "master-role.yaml", "worker-role.yaml"}, keys(r))
	rendertest.Equal(t, `{label: var-edge-data, unit: 'var-edge\x2ddata.mount', format: xfs, encryption: none}`, manifest(t, r, "master-disk.yaml", "spec"))
	require.Equal(t, "worker", manifest(t, r, "worker-role.yaml", "role"))
}

func TestABlankTemplateReplacesAnEarlierOne(t *testing.T) {
	r := caseOf(oslo("extraManifests: {searchPaths: [a, b]},", ""), files{"a/t.tmpl": note("a"), "b/t.tmpl": "{{/* off */}}"}).Run(t)
	require.Empty(t, keys(r))
}

func TestACpusetFillsTheWorkloadFiles(t *testing.T) {
	r := caseOf(oslo("extraManifests: {searchPaths: [a]},", "cpuset: 0-1"), files{
		"a/workload/crio.conf": "crio $cpuset\r\n", "a/workload/kubelet.conf": "kubelet $cpuset",
		"a/workload/03-workload-partitioning.yaml": "spec: [$mcp, $crio, $k8s]",
	}).Run(t)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	require.Equal(t, []any{"master", encode("crio 0-1\n"), encode("kubelet 0-1")}, manifest(t, r, "03-master-workload-partitioning.yaml", "spec"))
	require.Empty(t, r.Warnings())
}

func machineConfig(name, spec string) string {
	return "kind: MachineConfig\nmetadata: {name: " + name + ", labels: {machineconfiguration.openshift.io/role: master}}\nspec:\n" + spec
}

const (
	firstConfig = `  kernelArguments: [a, b]
  osImageURL: first
  config:
    ignition: {version: 3.1.0}
    storage: {files: [{path: /shared, mode: 0644, contents: {source: "data:,first"}}]}
    systemd: {units: [{name: a.service, enabled: false, contents: "[Unit]"}]}
`
	oldConfig = `  kernelArguments: [b, c]
  kernelType: realtime
  config:
    ignition: {version: 2.2.0}
    storage:
      files:
      - {filesystem: root, path: /x, contents: {source: "data:,lost"}}
      - {filesystem: root, path: /shared, contents: {source: "data:,second"}}
      - {filesystem: root, path: /x, contents: {source: "data:,x"}}
      - {filesystem: root, path: /log, append: true, contents: {source: "data:,more"}}
    systemd: {units: [{name: b.service, enable: true}]}
`
	merging = "extraManifests: {searchPaths: [a]}, mergeDefaultMachineConfigs: true,"
)

func TestMachineConfigsMergeInTheOrderOfTheirNames(t *testing.T) {
	r := caseOf(oslo(merging, ""), files{
		"a/z.yaml": machineConfig("10-a", firstConfig), "a/a.yaml": machineConfig("20-b", oldConfig),
		"a/note.yaml": note("n"), "a/t.yaml.tmpl": machineConfig("30-c", "  fips: true"),
	}).Run(t)
	require.Equal(t, []string{"master-t.yaml", "note.yaml", "predefined-extra-manifests-master.yaml"}, keys(r))
	rendertest.Equal(t, `
kernelArguments: [a, b, c]
kernelType: realtime
osImageURL: first
config:
  ignition: {version: 3.2.0}
  storage:
    files:
    - {path: /shared, mode: 420, overwrite: true, contents: {source: "data:,second"}}
    - {path: /log, append: [{source: "data:,more"}]}
    - {path: /x, overwrite: true, contents: {source: "data:,x"}}
  systemd: {units: [{name: a.service, contents: "[Unit]"}, {name: b.service, enabled: true}]}`,
		manifest(t, r, "predefined-extra-manifests-master.yaml", "spec"))
	require.Contains(t, r.Warnings(), "a/z.yaml:9: spec.config.systemd.units[0].enabled: mergeDefaultMachineConfigs drops this false")
}

func TestAConfigThatCannotBeMergedIsRefused(t *testing.T) {
	for spec, want := range map[string]string{
		strings.Replace(firstConfig, "3.1.0", "3.4.0", 1):     "unsupported config version",
		strings.Replace(firstConfig, "/shared", "shared", 1):  "spec.config.storage.files.0.path: path not absolute",
		strings.Replace(oldConfig, "root", "var", 1):          "other than root",
		oldConfig + "    networkd: {units: [{name: a.link}]}": "no networkd",
	} {
		require.Contains(t, caseOf(oslo(merging, ""), files{"a/a.yaml": machineConfig("a", spec)}).Run(t).Errors(), want)
	}
}
