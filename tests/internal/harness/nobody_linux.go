package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/child"
)

// RunAsNobody is Run by another user of the machine. It needs root.
func (s *Stack) RunAsNobody(t testing.TB, args ...string) Result {
	t.Helper()
	// That user may have no way into the checkout, so the program is handed over open.
	program, err := os.Open(Binary(t, "ztpflow"))
	require.NoError(t, err)
	defer func() { _ = program.Close() }()
	require.NoError(t, program.Chmod(0o755))
	cmd := group.Command("/proc/self/fd/3", args...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", append(cmd.Env, s.clientEnv()...), []*os.File{program}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	output, err := cmd.CombinedOutput()
	require.NotNil(t, cmd.ProcessState, err)
	return Result{Args: args, Code: cmd.ProcessState.ExitCode(), Stderr: string(output)}
}

// DialAsNobody makes a connection that belongs to another user of the machine. It needs root.
func DialAsNobody(ctx context.Context, address string) (net.Conn, error) {
	// A socket belongs to the file system user of the thread that makes it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := syscall.Setfsuid(nobody); err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Setfsuid(0) }()
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Listeners returns the loopback address of every TCP port that the program listens on.
//
//nolint:staticcheck // procfs advises netlink for speed, which a test does not need.
func (p Program) Listeners(t testing.TB) (addresses []string) {
	t.Helper()
	const listening = 10
	proc, err := procfs.NewDefaultFS()
	require.NoError(t, err)
	process, err := proc.Proc(p.ID())
	require.NoError(t, err)
	files, err := process.FileDescriptorTargets()
	require.NoError(t, err)
	sockets, err := proc.NetTCP()
	require.NoError(t, err)
	sockets6, _ := proc.NetTCP6() // A machine may have no IPv6.
	for _, socket := range append(sockets, sockets6...) {
		if socket.St == listening && slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			addresses = append(addresses, child.Loopback(int(socket.LocalPort)))
		}
	}
	return addresses
}
