package localuser

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/ztpflow/ztpflow/tests/need"
)

var lookups = map[string]func(local, peer netip.AddrPort) (uint32, error){"netlink": ownerByNetlink, "proc": ownerByProc}

// dialMapped reaches an IPv4 address from an IPv6 socket, as Java and gRPC's C core do.
func dialMapped(_, address string) (net.Conn, error) {
	socket, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(socket), "mapped")
	defer func() { _ = file.Close() }()
	to := netip.MustParseAddrPort(address)
	if err := unix.Connect(socket, &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}); err != nil {
		return nil, err
	}
	return net.FileConn(file)
}

func TestTheOwnerIsFoundForEveryKindOfSocketAndNotOnceItIsClosed(t *testing.T) {
	need.Superuser(t)
	const stranger = 4242
	for name, c := range map[string]struct {
		address string
		dial    func(network, address string) (net.Conn, error)
	}{
		"IPv4": {"127.0.0.1:0", net.Dial}, "another address": {"127.0.0.2:0", net.Dial},
		"IPv6": {"[::1]:0", net.Dial}, "mapped": {"127.0.0.1:0", dialMapped},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := os.Stat("/proc/net/tcp6"); err != nil && name == "mapped" {
				t.Skip("this machine has no IPv6")
			}
			client, accepted := connect(t, c.address, func(network, address string) (net.Conn, error) {
				runtime.LockOSThread()
				defer runtime.UnlockOSThread()
				require.NoError(t, unix.Setfsuid(stranger))
				defer func() { require.NoError(t, unix.Setfsuid(0)) }()
				return c.dial(network, address)
			})
			local, peer := addrPort(accepted.LocalAddr()), addrPort(accepted.RemoteAddr())
			for way, ownerOf := range lookups {
				uid, err := ownerOf(local, peer)
				require.NoError(t, err, way)
				require.EqualValues(t, stranger, uid, way)
			}
			require.ErrorIs(t, Check(accepted.LocalAddr(), accepted.RemoteAddr()), ErrOtherUser)
			require.NoError(t, client.Close())
			for way, ownerOf := range lookups {
				_, err := ownerOf(local, peer)
				require.ErrorIs(t, err, errNoSocket, way)
			}
		})
	}
}

func TestAListenerOnThePeersPortDoesNotStandInForIt(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	for way, ownerOf := range lookups {
		_, err := ownerOf(netip.MustParseAddrPort("127.0.0.1:1"), addrPort(listener.Addr()))
		require.ErrorIs(t, err, errNoSocket, way)
	}
}

func TestWhoIsAdmitted(t *testing.T) {
	const self, nobody = 1000, 65534
	for name, c := range map[string]struct {
		users  userNamespace
		nobody bool
	}{
		"a machine":                       {userNamespace{}, false},
		"an ordinary pod":                 {userNamespace{inPod: true}, false},
		"a pod with users of its own":     {userNamespace{nested: true, ownsNetwork: true, overflowMapped: true, inPod: true}, true},
		"a container with a user nobody":  {userNamespace{nested: true, ownsNetwork: true, overflowMapped: true}, false},
		"a container with no such user":   {userNamespace{nested: true, ownsNetwork: true}, true},
		"a container on the host network": {userNamespace{nested: true, inPod: true}, false},
	} {
		c.users.self, c.users.overflow = self, nobody
		require.True(t, c.users.admits(self), name)
		require.True(t, c.users.admits(0), name)
		require.False(t, c.users.admits(self+1), name)
		require.Equal(t, c.nobody, c.users.admits(nobody), name)
	}
	require.False(t, userNamespace{self: nobody, overflow: nobody, nested: true}.admits(nobody), "every outsider looks like us")
}

const asPod = "LOCALUSER_TEST_AS_POD"

// TestMain doubles as a server in namespaces of its own. It prints its address, and tells one caller the verdict.
func TestMain(m *testing.M) {
	if os.Getenv(asPod) == "" {
		os.Exit(m.Run())
	}
	socket, _ := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	loopback, _ := unix.NewIfreq("lo")
	loopback.SetUint16(unix.IFF_UP)
	_ = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback) // On the machine's own network it is refused, and not needed.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr())
	conn, err := listener.Accept()
	if err != nil {
		panic(err)
	}
	_, _ = fmt.Fprint(conn, Check(conn.LocalAddr(), conn.RemoteAddr()) == nil)
}

func TestAPortIsForwardedIntoAPodWithUsersOfItsOwn(t *testing.T) {
	need.Superuser(t)
	for network, want := range map[uintptr]string{unix.CLONE_NEWNET: "true", 0: "false"} {
		ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: 1 << 20, Size: 1 << 16}}
		pod := exec.CommandContext(t.Context(), "/proc/self/exe")
		pod.Env, pod.Stderr = []string{asPod + "=1", "KUBERNETES_SERVICE_HOST=set"}, os.Stderr
		pod.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | network, UidMappings: ids, GidMappings: ids, Credential: &syscall.Credential{NoSetGroups: true},
		}
		output, err := pod.StdoutPipe()
		require.NoError(t, err)
		if err := pod.Start(); err != nil {
			t.Skipf("this machine makes no user namespaces: %v", err)
		}
		address, _, err := bufio.NewReader(output).ReadLine()
		require.NoError(t, err)
		verdict, err := io.ReadAll(dialInside(t, pod.Process.Pid, string(address)))
		require.NoError(t, err)
		require.Equal(t, want, string(verdict))
		require.NoError(t, pod.Wait())
	}
}

// dialInside enters only the network of a process, as a container runtime does for kubectl port-forward.
func dialInside(t *testing.T, pid int, address string) net.Conn {
	network, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	require.NoError(t, err)
	defer func() { _ = network.Close() }()
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	require.NoError(t, err)
	defer func() { _ = home.Close() }()
	require.NoError(t, unix.Setns(int(network.Fd()), unix.CLONE_NEWNET))
	conn, err := net.Dial("tcp", address)
	require.NoError(t, unix.Setns(int(home.Fd()), unix.CLONE_NEWNET))
	runtime.UnlockOSThread()
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
