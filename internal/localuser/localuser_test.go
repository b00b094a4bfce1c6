package localuser

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/tests/need"
)

// connect returns both ends of a new connection.
func connect(t *testing.T, address string, dial func(network, address string) (net.Conn, error)) (client, accepted net.Conn) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Skipf("this machine has no such address: %v", err)
	}
	defer func() { _ = listener.Close() }()
	client, err = dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	accepted, err = listener.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = client.Close(), accepted.Close() })
	return client, accepted
}

func TestOurOwnConnectionPassesOnlyWhileItIsOpen(t *testing.T) {
	client, accepted := connect(t, "127.0.0.1:0", net.Dial)
	require.NoError(t, Check(accepted.LocalAddr(), accepted.RemoteAddr()))
	require.NoError(t, client.(*net.TCPConn).CloseWrite())
	require.NoError(t, Check(accepted.LocalAddr(), accepted.RemoteAddr()), "it can still read an answer")
	require.NoError(t, client.Close())
	require.ErrorIs(t, Check(accepted.LocalAddr(), accepted.RemoteAddr()), ErrOtherUser)
}

func TestWhatCannotBeLookedUpIsRefused(t *testing.T) {
	local := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8080}
	for _, peer := range []net.Addr{nil, &net.UnixAddr{}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1}} {
		require.ErrorIs(t, Check(local, peer), ErrOtherUser)
	}
	require.ErrorIs(t, CheckRequest(httptest.NewRequest(http.MethodGet, "/", nil)), ErrOtherUser)
}

func TestLsofFindsOnlyTheUsersOwnSocket(t *testing.T) {
	lsof := need.Program(t, "lsof")
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			client, accepted := connect(t, address, net.Dial)
			held := func(uid int) bool {
				held, err := heldBy(lsof, uid, addrPort(accepted.LocalAddr()), addrPort(accepted.RemoteAddr()))
				require.NoError(t, err)
				return held
			}
			require.True(t, held(os.Geteuid()))
			require.False(t, held(os.Geteuid()+1))
			require.NoError(t, client.Close())
			require.False(t, held(os.Geteuid()), "the server's own end does not count")
		})
	}
}
