package git

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/knownhosts"
)

// relay passes connections on to a server, and asks pace before each piece of an answer. At false it sends no more.
func relay(t *testing.T, server string, pace func(sent int) bool) (address string, open *atomic.Int64) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	open = new(atomic.Int64)
	serve := func(client net.Conn) {
		defer open.Add(-1)
		defer func() { _ = client.Close() }()
		behind, err := new(net.Dialer).DialContext(t.Context(), "tcp", server)
		if err != nil {
			return
		}
		defer func() { _ = behind.Close() }()
		go func() {
			for piece, sent := make([]byte, 4096), 0; pace(sent); {
				n, err := behind.Read(piece)
				if _, _ = client.Write(piece[:n]); err != nil {
					_ = client.Close()
					return
				}
				sent += n
			}
		}()
		_, _ = io.Copy(behind, client)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			open.Add(1)
			go serve(client)
		}
	}()
	return listener.Addr().String(), open
}

// throughRelays gives a repository of about 200 kB over each protocol, behind a relay.
func throughRelays(t *testing.T, pace func(sent int) bool, test func(*testing.T, Remote, *atomic.Int64)) {
	r := newRepo(t)
	var noise strings.Builder
	for range 12000 {
		noise.WriteString(rand.Text())
	}
	r.commit("one", "f", noise.String())
	t.Run("https", func(t *testing.T) {
		t.Parallel()
		remote := serveHTTPS(r, nil)
		address, open := relay(t, strings.TrimSuffix(strings.TrimPrefix(remote.URL, "https://"), "/.git"), pace)
		remote.URL = "https://" + address + "/.git"
		test(t, remote, open)
	})
	t.Run("ssh", func(t *testing.T) {
		t.Parallel()
		host, _ := newKey(t)
		client, keyFile := newKey(t)
		address, open := relay(t, serveSSH(r, host, client.PublicKey()), pace)
		known := tempFile(t, []byte(knownhosts.Line([]string{address}, host.PublicKey())+"\n"))
		test(t, Remote{URL: "ssh://git@" + address + "/fleet.git", SSHKeyFile: keyFile, KnownHostsFile: known}, open)
	})
}

func TestAServerThatFallsSilentEndsTheFetchAndLeavesNothingBehind(t *testing.T) {
	for name, after := range map[string]int{"at once": 0, "in the pack": 50_000} {
		t.Run(name, func(t *testing.T) {
			throughRelays(t, func(sent int) bool { return sent < after }, func(t *testing.T, remote Remote, connections *atomic.Int64) {
				m := open(t, t.TempDir(), remote)
				m.silence = 300 * time.Millisecond
				_, err := m.Fetch(t.Context())
				require.ErrorIs(t, err, ErrSilent)
				require.ErrorIs(t, err, ErrUnavailable)
				require.Eventually(t, func() bool { return connections.Load() == 0 }, time.Minute, 10*time.Millisecond)
				left, err := os.ReadDir(m.packDir())
				require.NoError(t, err)
				require.Empty(t, left)
			})
		})
	}
}

func TestASlowCloneGoesOnWhileItMoves(t *testing.T) {
	const silence = 4 * time.Second
	slowly := func(int) bool {
		<-time.After(silence / 40)
		return true
	}
	throughRelays(t, slowly, func(t *testing.T, remote Remote, _ *atomic.Int64) {
		m, began := open(t, t.TempDir(), remote), time.Now()
		m.silence = silence
		require.NotEmpty(t, read(t, fetchTree(t, m), "f"))
		require.Greater(t, time.Since(began), silence, "the clone must outlast the limit, or this shows nothing")
	})
}

func TestAProbeTellsAnUnavailableRemoteFromAnEmptyOne(t *testing.T) {
	throughRelays(t, func(int) bool { return true }, func(t *testing.T, remote Remote, _ *atomic.Int64) {
		require.NoError(t, Probe(t.Context(), remote))
		_, remote.SSHKeyFile = newKey(t)
		remote.Token = "wrong"
		require.ErrorIs(t, Probe(t.Context(), remote), ErrUnavailable)
	})
	empty := newRepo(t)
	require.NotErrorIs(t, Probe(t.Context(), serveHTTPS(empty, nil)), ErrUnavailable)
	require.NoError(t, Probe(t.Context(), Remote{URL: empty.dir}))
	require.ErrorIs(t, Probe(t.Context(), Remote{URL: t.TempDir()}), ErrUnavailable)
}

func TestAMirrorThatCannotGrowIsNoFaultOfTheRemote(t *testing.T) {
	err := origin{}.explain(&os.PathError{Op: "write", Path: "tmp_pack_1", Err: syscall.ENOSPC})
	require.ErrorIs(t, err, ErrDiskFull)
	require.NotErrorIs(t, err, ErrUnavailable)
	require.ErrorContains(t, err, "the disk is full")
}
