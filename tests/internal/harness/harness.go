// Package harness runs the real ztpflow and ztpsim binaries for the end-to-end tests: a hub,
// a proxy in front of it that witnesses what ztpflow does, a server, and Git repositories.
package harness

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/tests/need"
)

// patience bounds every wait. It is far above what a passing test needs, even on a loaded machine.
var patience = func() time.Duration {
	chosen, _ := time.ParseDuration(os.Getenv("ZTPFLOW_E2E_PATIENCE"))
	return cmp.Or(chosen, 4*time.Minute)
}()

// longestPause is the most time between two looks at a condition.
const longestPause = 500 * time.Millisecond

// parallelTests lets every test start at once. The pool of stacks is what limits them.
const parallelTests = "100"

// group holds every program that the tests start.
var group *child.Group

// Main runs a package's tests, and leaves no process or file behind.
func Main(m *testing.M) {
	err := flag.Set("test.parallel", parallelTests)
	if err == nil {
		group, err = child.NewGroup("ztpflow-e2e-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	if status == 0 {
		if err := saveRecording(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	if cluster.running != nil {
		cluster.running.Postgres.Kill()
	}
	if err := group.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

var binaries struct {
	sync.Once
	dir string
	err error
}

// Binary returns the path of ztpflow, ztpsim or demo, built from the checkout.
func Binary(t testing.TB, name string) string {
	t.Helper()
	root := need.Root(t)
	binaries.Do(func() {
		// There Go links a binary again only if it has changed.
		binaries.dir = filepath.Join(root, "bin")
		binaries.err = errors.Join(statSources(root), build(root, binaries.dir))
	})
	require.NoError(t, binaries.err)
	return filepath.Join(binaries.dir, name)
}

func build(root, dir string) error {
	cmd := group.Command("go", "build", "-o", dir+"/", "./cmd/ztpflow", "./cmd/ztpsim", "./examples/demo")
	cmd.Dir, cmd.Env = root, append(cmd.Env, "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	return nil
}

// statSources makes Go's test cache depend on every file of the checkout. That cache sees
// the files that a test touches, but not those that the compiler reads on its behalf.
func statSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == ".git" || path == filepath.Join(root, "bin")) {
			return fs.SkipDir
		}
		_, err = os.Lstat(path)
		return err
	})
}

// Await calls check until it returns nil. If that never happens, the test fails with its last error.
func Await(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// AwaitCount waits until a count is exactly the wanted one. It is patient for as long as the count grows.
func AwaitCount(t testing.TB, what string, want int, count func() int) {
	t.Helper()
	for got := count(); got != want; {
		before := got
		time.Sleep(longestPause)
		Await(t, fmt.Sprintf("%d of %s", want, what), func() error {
			got = count()
			return Want(got > before, got)
		})
	}
}

// Want is a condition for Await: nil if ok, and otherwise an error that shows what was seen.
func Want(ok bool, seen any) error {
	if ok {
		return nil
	}
	return fmt.Errorf("last seen: %+v", seen)
}

// Program is a program that runs in the background, with its output in a file.
type Program struct {
	*child.Process
	log string
}

// launch starts a program. A later one with the same log appends to it.
func launch(t testing.TB, log string, env []string, path string, args ...string) Program {
	t.Helper()
	cmd := group.Command(path, args...)
	cmd.Dir, cmd.Env = need.Root(t), append(cmd.Env, env...)
	process, err := child.Start(cmd, log)
	require.NoError(t, err)
	return Program{process, log}
}

// Launch starts a program at the top of the checkout, and kills it when the test ends.
func Launch(t testing.TB, env []string, path string, args ...string) Program {
	t.Helper()
	p := launch(t, filepath.Join(t.TempDir(), "output"), env, path, args...)
	t.Cleanup(p.kill)
	return p
}

// Output returns all that the program has printed.
func (p Program) Output() string { return readText(p.log) }

// Await waits for a condition, and fails at once if the program ends without it.
func (p Program) Await(t testing.TB, what string, check func() error) {
	t.Helper()
	Await(t, what, func() error {
		state := p.State()
		err := check()
		if err != nil && state != nil {
			t.Fatalf("waiting for %s, the program ended (%v):\n%s", what, state, tail(p.Output(), ""))
		}
		return err
	})
}

// AwaitOutput waits until the program has printed the text.
func (p Program) AwaitOutput(t testing.TB, text string) {
	t.Helper()
	p.Await(t, fmt.Sprintf("the output %q", text), func() error {
		output := p.Output()
		return Want(strings.Contains(output, text), output)
	})
}

func (p Program) kill() { p.Stop(syscall.SIGKILL) }

// readText returns a file's text, or why it could not be read.
func readText(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// tail returns the last lines of a log among those that hold the word.
func tail(log, word string) string {
	const maxLines, maxWidth = 30, 700
	var lines []string
	for line := range strings.SplitSeq(strings.TrimSpace(log), "\n") {
		if strings.Contains(strings.ToLower(line), word) {
			lines = append(lines, line[:min(len(line), maxWidth)])
		}
	}
	return strings.Join(lines[max(0, len(lines)-maxLines):], "\n")
}

func freePort(t testing.TB) int {
	t.Helper()
	port, err := child.FreePort()
	require.NoError(t, err)
	return port
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func exists(path string) func() error {
	return func() error {
		_, err := os.Stat(path)
		return err
	}
}
