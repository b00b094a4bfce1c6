package git

import (
	"crypto/ed25519"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
)

func TestTheUsersOwnKnownHostsMayListJustOneTypeOfKey(t *testing.T) {
	r := newRepo(t)
	r.commit("one", "f", "1")
	host, _ := newKey(t)
	client, keyFile := newKey(t)
	address, home := serveSSH(r, host, client.PublicKey()), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SSH_KNOWN_HOSTS", "")
	require.NoError(t, os.Mkdir(filepath.Join(home, ".ssh"), 0o700))
	line := knownhosts.Line([]string{address}, host.PublicKey()) + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(home, ".ssh", "known_hosts"), []byte(line), 0o600))

	m := open(t, t.TempDir(), Remote{URL: "ssh://git@" + address + "/fleet.git", SSHKeyFile: keyFile})
	require.Equal(t, "1", read(t, fetchTree(t, m), "f"))
}

func TestEveryFetchAndProbeClosesItsConnectionToTheAgent(t *testing.T) {
	// The collector could close what the code has left open.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	client, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	keys := agent.NewKeyring()
	require.NoError(t, keys.Add(agent.AddedKey{PrivateKey: key}))
	// A test's own folder can be too long a path for a socket.
	t.Chdir(t.TempDir())
	t.Setenv("SSH_AUTH_SOCK", "agent")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", "agent")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	closed := make(chan error, 2)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { closed <- agent.ServeAgent(keys, conn) }()
		}
	}()

	r := newRepo(t)
	r.commit("one", "f", "1")
	host, _ := newKey(t)
	address := serveSSH(r, host, client.PublicKey())
	known := tempFile(t, []byte(knownhosts.Line([]string{address}, host.PublicKey())+"\n"))
	remote := Remote{URL: "ssh://git@" + address + "/fleet.git", KnownHostsFile: known}
	require.Equal(t, "1", read(t, fetchTree(t, open(t, t.TempDir(), remote)), "f"))
	<-closed
	require.NoError(t, Probe(t.Context(), remote))
	<-closed
}
