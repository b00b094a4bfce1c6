package gitrepo

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/signers"
	"github.com/ztpflow/ztpflow/tests/need"
)

func output(t *testing.T, program string, args ...string) string {
	out, err := exec.Command(need.Program(t, program), args...).Output()
	require.NoError(t, err, "%s %v", program, args)
	return string(out)
}

// signWithSSH has Git sign later commits with a new key, and returns its public half.
func (h *history) signWithSSH() string {
	key := filepath.Join(h.TempDir(), "key")
	output(h.T, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
	h.signAs("ssh", key)
	return output(h.T, "ssh-keygen", "-y", "-f", key)
}

func (h *history) signWithGPG() string {
	// The path of the agent's socket must be short.
	home, err := os.MkdirTemp("", "gpg")
	require.NoError(h, err)
	h.Setenv("GNUPGHOME", home)
	h.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run() // There is none if gpg is missing.
		_ = os.RemoveAll(home)
	})
	output(h.T, "gpg", "--batch", "--passphrase", "", "--quick-generate-key", "ops@example.com", "ed25519")
	h.signAs("openpgp", "ops@example.com")
	return output(h.T, "gpg", "--export", "--armor")
}

func (h *history) signAs(format, key string) {
	h.git("config", "gpg.format", format)
	h.git("config", "user.signingkey", key)
	h.signing("true")
}

func (h *history) signing(on string) { h.git("config", "commit.gpgsign", on) }

func (h *history) trust(keys string) string {
	path := filepath.Join(h.TempDir(), "signers")
	require.NoError(h, os.WriteFile(path, []byte(keys), 0o600))
	require.NoError(h, h.repo.Restrict(Trust{SignersFile: path}))
	return path
}

func (h *history) refusesHead(reason string) {
	h.Helper()
	_, err := h.repo.Fetch(h.Context())
	require.ErrorIs(h, err, signers.ErrUntrusted)
	require.ErrorContains(h, err, reason)
}

func TestOnlyAHeadThatAListedKeySignedIsSynced(t *testing.T) {
	for name, sign := range map[string]func(*history) string{"SSH": (*history).signWithSSH, "OpenPGP": (*history).signWithGPG} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			first := sign(h)
			list := h.trust(first)
			h.commit("Add oslo", "oslo", site("oslo"))
			h.sync()

			// The signature stays, and the message changes.
			forged := filepath.Join(t.TempDir(), "commit")
			require.NoError(t, os.WriteFile(forged, []byte(output(t, "git", "-C", h.dir, "cat-file", "commit", "HEAD")+"more\n"), 0o600))
			h.git("reset", "-q", "--soft", strings.TrimSpace(output(t, "git", "-C", h.dir, "hash-object", "-w", "-t", "commit", forged)))
			h.refusesHead(name + " signature does not hold")
			h.git("reset", "-q", "--soft", h.base)

			h.signing("false")
			h.commit("Unsigned")
			h.refusesHead("it has no signature")

			second := sign(h)
			h.commit("By a stranger")
			h.refusesHead("its " + name + " key is")

			require.NoError(t, os.WriteFile(list, []byte("\ufeff"+strings.ReplaceAll("# both\n"+first+second, "\n", "\r\n")), 0o600))
			h.sync()
			require.Equal(t, 1, h.plan.Units)
		})
	}
}

func TestARevisionCannotNameAnUnsignedCommit(t *testing.T) {
	h := newHistory(t)
	h.commit("Before signatures were asked for", "oslo", site("oslo"), "bergen", site("bergen"))
	h.sync()
	unsigned := h.plan.Revisions
	key := h.signWithSSH()
	h.commit("Change bergen", "bergen", strings.Replace(site("bergen"), "img", "other", 1))

	h.open()
	h.trust(key)
	for name, served := range map[string]bool{"oslo": true, "bergen": false} {
		unit, err := h.repo.Resolve(t.Context(), contract.Site(name), unsigned[contract.Site(name)])
		require.NoError(t, err)
		require.Equal(t, served, unit != nil, "%s counts only if the signed head has the same", name)
	}
}

func TestAnotherWorkerServesASignedCommitBelowAnUnsignedHead(t *testing.T) {
	h := newHistory(t)
	key := h.signWithSSH()
	h.commit("Add oslo", "oslo", site("oslo"))
	h.sync()
	h.signing("false")
	h.commit("Unsigned", "oslo", deleted)

	h.open()
	h.trust(key)
	unit, err := h.repo.Resolve(t.Context(), contract.Site("oslo"), h.plan.Revisions[contract.Site("oslo")])
	require.NoError(t, err)
	require.NotNil(t, unit)
}

func TestWithSignersTheBranchOnlyMovesForward(t *testing.T) {
	h := newHistory(t)
	key := h.signWithSSH()
	h.trust(key)
	h.push("oslo", site("oslo"))
	older := h.base
	h.push("bergen", site("bergen"))
	newer := h.base
	h.git("reset", "-q", "--hard", older)
	h.refusesHead("Replaces: " + newer)

	last := newer
	anotherWorker := func() {
		h.open()
		h.trust(key)
		h.repo.trust.LastHead = func(context.Context) (string, error) { return last, nil }
	}
	anotherWorker()
	h.refusesHead("force-pushed")
	_, err := h.repo.Newest(t.Context(), newer)
	require.ErrorIs(t, err, git.ErrUnknownCommit)
	require.Empty(t, h.repo.head, "looking for a pinned commit must not take the older one for the newest")

	h.commit("Another line of history\n\nReplaces: " + older)
	h.refusesHead("force-pushed")
	h.signing("false")
	h.commit("Unsigned\n\nReplaces: " + newer)
	h.refusesHead("it has no signature")
	h.signing("true")
	h.commit("Drop bergen\n\nReplaces: " + newer)
	oslo := h.plan.Revisions[contract.Site("oslo")]
	h.sync()
	last = h.base

	h.commit("Later")
	anotherWorker()
	unit, err := h.repo.Resolve(t.Context(), contract.Site("oslo"), oslo)
	require.NoError(t, err)
	require.NotNil(t, unit, "its commit was dropped, and the head has the same definition")
	h.git("reset", "-q", "--hard", newer)
	h.refusesHead("force-pushed")
}

func TestATrailerNeedsASignatureOfItsOwn(t *testing.T) {
	h := newHistory(t)
	h.trust(h.signWithSSH())
	h.commit("Add", "oslo", site("oslo"), "bergen", site("bergen"), "bodo", site("bodo"))
	h.sync()
	h.signing("false")
	h.commit("Close\n\nDeprovision: oslo", "oslo", deleted)
	h.signing("true")
	h.commit("Close\n\nDeprovision: bergen", "bergen", deleted)
	h.sync()
	require.Contains(t, h.trailers.Refused[contract.Site("oslo")], "not signed by a listed key")
	require.Len(t, h.trailers.Confirmed, 1)
	require.Contains(t, h.trailers.Confirmed, contract.Site("bergen"))
}

func TestNoTrailerCountsWhereApprovalsAreRequired(t *testing.T) {
	h := newHistory(t)
	require.NoError(t, h.repo.Restrict(Trust{RequireApproval: true}))
	h.commit("Add", "oslo", site("oslo"), "bergen", site("bergen"))
	h.sync()
	h.commit("Close\n\nDeprovision: oslo", "oslo", deleted)
	h.sync()
	require.Empty(t, h.trailers.Confirmed)
	require.Contains(t, h.trailers.Refused[contract.Site("oslo")], "only with an approval")
}
