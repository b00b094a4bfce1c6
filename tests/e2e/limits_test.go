package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// doublingPatch is the part of a kustomization that copies each Secret into itself 30 times.
func doublingPatch() string {
	text := "patches:\n- target: {kind: Secret}\n  patch: |\n"
	for i := range 30 {
		text += fmt.Sprintf("    - {op: copy, from: /metadata, path: /metadata/copy%d}\n", i)
	}
	return text
}

// slowFolder takes kustomize minutes.
func slowFolder() h.Files {
	var objects []string
	for i := range 900 {
		objects = append(objects, h.ConfigMap("slow", fmt.Sprint("c", i), "v"))
	}
	const patch = "- {target: {kind: ConfigMap}, patch: '{apiVersion: v1, kind: ConfigMap, metadata: {name: any}, data: {a: b}}'}\n"
	return h.Files{
		"slow/objects.yaml":       h.Documents(objects...),
		"slow/kustomization.yaml": "resources: [objects.yaml]\nnamePrefix: a-\npatches:\n" + strings.Repeat(patch, 200),
	}
}

func TestACommitThatKustomizeCannotBuildStopsOnlyItsFolder(t *testing.T) {
	if h.Stock(t) {
		t.Skip("the hub plays no part in it, and the sandbox's run has it")
	}
	// It is not parallel: on a shared core the builds' processor time would outlast the harness's patience.
	e := h.Start(t, h.Options{})
	swollen, other := h.Site{Name: "swollen"}, h.Site{Name: "other"}
	check := untouched(t, e, swollen)

	file := filepath.Dir(swollen.File()) + "/kustomization.yaml"
	e.Repo.Write(t, h.Files{file: swollen.Files()[file] + doublingPatch()})
	if !testing.Short() {
		e.Repo.Write(t, slowFolder())
	}
	e.Repo.Add(t, other)
	e.Repo.Push(t, "Add costly kustomizations")
	e.Post(t, "/api/v1/sync", "{}").Is(t, http.StatusOK)

	said := e.Repo.Sync(t).Exits(t, 1).Output()
	// A slow machine meets the limit on time first.
	require.Regexp(t, file+": .*limit of .* (memory|time)", said)
	if !testing.Short() {
		require.Regexp(t, "slow/kustomization.yaml: .*limit of .* time", said)
	}
	e.Await(t, other.ID(), contract.Ready)
	require.False(t, e.Await(t, swollen.ID(), contract.Ready, h.Stale).Removed)
	check()

	if !testing.Short() {
		e.Repo.Remove(t, "slow")
	}
	e.Repo.Land(t, swollen)
	e.Await(t, swollen.ID(), contract.Ready, func(s contract.Status) bool { return !s.Stale })
	check()
}

func TestASignalEndsALongRender(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it finds the build's process in /proc")
	}
	t.Parallel()
	repo := h.Repo{Dir: t.TempDir()}
	repo.Write(t, slowFolder())
	for _, command := range []string{"validate", "render", "diff"} {
		p := h.Launch(t, nil, h.Binary(t, "ztpflow"), command, filepath.Join(repo.Dir, "slow"))
		var status string
		p.Await(t, "the build to start", func() error {
			status = statusOfChild(p.ID())
			return h.Want(status != "", "no child")
		})
		require.Equal(t, 1, p.Stop(syscall.SIGTERM).ExitCode())
		require.Contains(t, p.Output(), "interrupted")
		require.NotContains(t, p.Output(), "limit")
		h.Await(t, "the build to end too", func() error {
			text, err := os.ReadFile(status)
			return h.Want(err != nil || strings.Contains(string(text), "zombie"), string(text))
		})
	}
}

func TestTheServerStopsInTheMiddleOfALongRender(t *testing.T) {
	if runtime.GOOS != "linux" || h.Stock(t) {
		t.Skip("it finds the build's process in /proc, and the hub plays no part in it")
	}
	t.Parallel()
	e := h.Start(t, h.Options{Seed: func(r *h.Repo) {
		r.Write(t, slowFolder())
		r.Add(t)
	}})
	h.Await(t, "the build to start", func() error { return h.Want(statusOfChild(e.Servers[0].ID()) != "", "no child") })
	e.Stop(t)
	require.NotContains(t, e.Servers[0].Output(), "processor time", "it must not wait for the build")
}

// statusOfChild returns the status file of a child of the process, or "".
func statusOfChild(parent int) string {
	files, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			return file
		}
	}
	return ""
}
