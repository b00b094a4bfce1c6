package localuser

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// heldBy reports whether a process of the user holds the peer's socket, according to lsof.
func heldBy(lsof string, uid int, local, peer netip.AddrPort) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	port := fmt.Sprintf("-iTCP:%d", peer.Port())
	listing, err := exec.CommandContext(ctx, lsof, "-nPw", "-Fn", "-a", "-u", strconv.Itoa(uid), port).Output()
	// It exits with 1 when it finds nothing.
	if exit, ran := errors.AsType[*exec.ExitError](err); err != nil && (!ran || exit.ExitCode() != 1) {
		return false, fmt.Errorf("%s: %w", lsof, err)
	}
	for line := range strings.Lines(string(listing)) {
		from, to, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(line, "n")), "->")
		if spells(from, peer) && spells(to, local) {
			return true, nil
		}
	}
	return false, nil
}

func spells(text string, address netip.AddrPort) bool {
	parsed, err := netip.ParseAddrPort(text)
	return err == nil && unmapped(parsed) == address
}
