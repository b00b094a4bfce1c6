package kustomize

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
)

// doubling copies an object into itself so many times.
func doubling(times int) files {
	var patch strings.Builder
	for i := range times {
		fmt.Fprintf(&patch, "- {op: copy, from: /spec, path: /spec/copy%d}\n", i)
	}
	return files{
		"app/kustomization.yaml": "resources: [pool]\npatches: [{path: patch, target: {kind: Pool}}]",
		"app/pool":               pool, "app/patch": patch.String(),
	}
}

// slow takes minutes, in little memory.
func slow() files {
	var objects strings.Builder
	for i := range 900 {
		fmt.Fprintf(&objects, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}}\n", i)
	}
	patches := strings.Repeat("\n- {path: patch, target: {kind: ConfigMap}}", 200)
	return files{
		"app/kustomization.yaml": "resources: [objects]\nnamePrefix: a-\npatches:" + patches,
		"app/objects":            objects.String(), "app/patch": "{apiVersion: v1, kind: ConfigMap, metadata: {name: any}, data: {a: b}}",
	}
}

// watched calls a function whenever a file is opened.
type watched struct {
	fs.FS
	opened func()
}

func (w watched) Open(name string) (fs.File, error) {
	w.opened()
	return w.FS.Open(name)
}

// try builds some files for a user's file, and tells whether the library ran.
func try(t *testing.T, b *Budget, file string, f files) (ran bool, err error) {
	tree := watched{rendertest.NewTree(f), func() { ran = true }}
	_, err = b.Documents(render.Build{Tree: tree, Dir: "app", Key: fmt.Sprintf("%p %v", t, f), File: file})
	return ran, err
}

func TestABuildPastALimitIsStoppedAndNotRepeated(t *testing.T) {
	for want, c := range map[string]struct {
		files  files
		limits Limits
	}{
		"128 MiB of memory":       {doubling(30), Limits{Time: time.Hour, Free: time.Hour, Memory: 128 << 20}},
		"300ms of processor time": {slow(), Limits{Time: 300 * time.Millisecond, Memory: MaxMemory}},
	} {
		b := &Budget{Limits: c.limits}
		_, err := try(t, b, "bad", c.files)
		require.ErrorContains(t, err, want)
		require.True(t, ProblemOf(err).Provisional && b.Provisional())

		ran, err := try(t, b, "bad", doubling(1))
		require.ErrorContains(t, err, want)
		require.False(t, ran, "the file has had its share of this commit")

		next := &Budget{}
		ran, err = try(t, next, "bad", c.files)
		require.ErrorContains(t, err, want)
		require.False(t, ran, "the verdict holds for the next commit")
		_, err = try(t, next, "good", doubling(1))
		require.NoError(t, err)
	}
}

func TestAnOldVerdictIsTriedAgain(t *testing.T) {
	overruns.Put("old", overrun{tooSlow(Limits{}), time.Now().Add(-overrunLife)}, 1)
	_, err := new(Budget).Documents(render.Build{Tree: rendertest.NewTree(doubling(1)), Dir: "app", Key: "old"})
	require.NoError(t, err)
}

func TestSlowBuildsAddUpAndQuickOnesDoNot(t *testing.T) {
	b := &Budget{}
	for i := range 100_000 {
		b.charge(render.Build{File: "fleet", Key: fmt.Sprint("site", i)}, freeTime)
	}
	require.NoError(t, b.admit(render.Build{File: "fleet"}))
	for range 3 {
		b.charge(render.Build{File: "slow", Key: "oslo"}, MaxTime/2+freeTime)
	}
	require.NoError(t, b.admit(render.Build{File: "slow"}), "the same build counts once")
	b.charge(render.Build{File: "slow", Key: "bergen"}, MaxTime/2+freeTime)
	require.ErrorContains(t, b.admit(render.Build{File: "slow"}), "processor time")
	require.NoError(t, b.admit(render.Build{File: "fleet"}))

	for i := range filesPerBudget {
		b.charge(render.Build{File: fmt.Sprint(i), Key: fmt.Sprint(i)}, MaxTime)
	}
	require.ErrorContains(t, b.admit(render.Build{File: "fleet"}), "correct slow first")
}

func TestAChildThatIsKilledCostsOnlyAnotherTry(t *testing.T) {
	_, err := try(t, &Budget{}, "good", doubling(1))
	require.NoError(t, err)
	children.mu.Lock()
	for _, c := range children.idle {
		_ = c.cmd.Process.Kill() // One that has retired is gone already.
	}
	children.mu.Unlock()
	_, err = try(t, &Budget{}, "good", doubling(1))
	require.NoError(t, err)
}

func BenchmarkSmallBuild(b *testing.B) {
	tree := rendertest.NewTree(patched(""))
	for b.Loop() {
		_, err := new(Budget).Documents(render.Build{Tree: tree, Dir: "app"})
		require.NoError(b, err)
	}
}
