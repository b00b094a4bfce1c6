package command_test

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ztpflow/ztpflow/internal/sim/command"
)

func run(t *testing.T, args ...string) (int, string) {
	var stderr bytes.Buffer
	return command.Run(t.Context(), args, io.Discard, &stderr), stderr.String()
}

func TestWrongUsageSaysWhatIsWrong(t *testing.T) {
	out := filepath.Join(t.TempDir(), "kubeconfig")
	for args, message := range map[string]string{
		"down":   "unknown command",
		"up":     "--kubeconfig-out is required",
		"attach": "--kubeconfig is required",
		"attach --kubeconfig OUT --kubeconfig a --kubeconfig ./a": "names ./a twice",
		"up --kubeconfig-out OUT --step 0s":                       "at least 1ms",
		"up --kubeconfig-out OUT --listen 6443":                   "--listen must be HOST:PORT",
		"up --kubeconfig-out OUT --advertise //":                  "--advertise must be HOST or HOST:PORT",
	} {
		fields := strings.Fields(args)
		if len(fields) > 2 {
			fields[2] = out
		}
		status, stderr := run(t, fields...)
		assert.Equal(t, 2, status, args)
		assert.Contains(t, stderr, message, args)
	}
}

func TestAnotherKubeconfigIsNotOverwritten(t *testing.T) {
	const precious = "{apiVersion: v1, kind: Config, clusters: [{name: production, cluster: {}}]}"
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(path, []byte(precious), 0o600))

	status, stderr := run(t, "up", "--kubeconfig-out", path)
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "is not the kubeconfig of a sandbox")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, precious, string(content))
}

func TestAdvertisedNameReachesTheHubAndItsDirectoryIsLocked(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "new", "kubeconfig")
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan int)
	go func() {
		done <- command.Run(ctx, []string{"up", "--kubeconfig-out", path, "--data-dir", dir, "--advertise", "localhost"}, io.Discard, io.Discard)
	}()
	defer func() { stop(); assert.Zero(t, <-done) }()
	require.Eventually(t, func() bool { _, err := os.Stat(path); return err == nil }, time.Minute, 20*time.Millisecond)

	config, err := clientcmd.BuildConfigFromFlags("", path)
	require.NoError(t, err)
	assert.Regexp(t, `^https://localhost:\d+$`, config.Host)
	version, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerVersion()
	require.NoError(t, err)
	assert.Regexp(t, `^v1\.\d+\.0\+ztpsim$`, version.GitVersion)

	status, stderr := run(t, "up", "--kubeconfig-out", path, "--data-dir", dir)
	assert.Equal(t, 1, status)
	assert.Contains(t, stderr, "another sandbox is using")
	assert.FileExists(t, path)
}
