//go:build !linux

package localuser

import (
	"net/netip"
	"os"
	"runtime"
)

// admits asks lsof, since the socket table of macOS is a private interface that changes with its releases.
// That shows only this user's own sockets.
func admits(local, peer netip.AddrPort) (bool, error) {
	lsof := "lsof"
	if runtime.GOOS == "darwin" {
		lsof = "/usr/sbin/lsof"
	}
	return heldBy(lsof, os.Geteuid(), local, peer)
}
