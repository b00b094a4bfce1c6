package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/tests/need"
)

// nobody is the user that PostgreSQL runs as when the tests run as root, which it refuses.
const nobody = 65534

// needPostgres returns the folder of PostgreSQL's programs. Debian keeps them off PATH.
func needPostgres(t testing.TB) string {
	t.Helper()
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	return filepath.Dir(need.Program(t, "initdb"))
}

// startPostgres starts a server that trusts the user "temporal" on loopback.
func startPostgres(t testing.TB, dir string) (*Service, int) {
	data, port := filepath.Join(dir, "postgres"), freePort(t)
	require.NoError(t, os.MkdirAll(data, 0o711))
	root := os.Geteuid() == 0
	if root {
		require.NoError(t, os.Chmod(group.Dir, 0o711))
		require.NoError(t, os.Chown(data, nobody, nobody))
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := group.Command(filepath.Join(needPostgres(t), name), args...)
		if cmd.Dir = data; root {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
		return cmd
	}
	output, err := command("initdb", "--pgdata", data, "--username", "temporal", "--auth", "trust",
		"--no-sync", "--no-locale", "--encoding", "UTF8").CombinedOutput()
	require.NoError(t, err, "initdb: %s", output)

	postgres := startService(t, "PostgreSQL", func(t testing.TB) Program {
		log := filepath.Join(dir, "postgres.log")
		// Only processes are killed, never the machine, so nothing that was written is lost without fsync.
		process, err := child.Start(command("postgres", "-D", data, "-h", "127.0.0.1", "-p", strconv.Itoa(port),
			"-c", "unix_socket_directories=", "-c", "fsync=off", "-c", "dynamic_shared_memory_type=mmap"), log)
		require.NoError(t, err)
		return Program{process, log}
	}, func(testing.TB) error {
		return command("pg_isready", "--host", "127.0.0.1", "--port", strconv.Itoa(port), "--username", "temporal").Run()
	})
	// This is a crash too, but one that takes the server's children and shared memory with it.
	postgres.fatal = syscall.SIGQUIT
	return postgres, port
}
