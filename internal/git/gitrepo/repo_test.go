package gitrepo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
)

// history is a real repository, synced as the Repo workflow syncs one.
type history struct {
	*testing.T
	dir       string
	repo      *Repo
	base      string
	witnesses []string
	plan      *Plan
	trailers  Trailers
}

func newHistory(t *testing.T) *history {
	h := &history{T: t, dir: t.TempDir()}
	h.git("init", "-q", "-b", "main")
	h.open()
	return h
}

func (h *history) open() {
	reference, err := OpenReference("")
	require.NoError(h, err)
	h.repo, err = Open(h.TempDir(), "fleet", git.Remote{URL: h.dir}, []string{"sites"}, reference)
	require.NoError(h, err)
}

func (h *history) git(args ...string) {
	cmd := exec.Command("git", append([]string{"-C", h.dir, "-c", "user.name=ops", "-c", "user.email=ops@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	require.NoError(h, err, string(out))
}

const (
	broken  = "kind: [SiteConfig"
	deleted = ""
)

func site(name string) string {
	return fmt.Sprintf(`{apiVersion: ran.openshift.io/v1, kind: SiteConfig, metadata: {name: %s}, spec: {clusterImageSetNameRef: img,
  clusters: [{clusterName: %[1]s, extraManifests: {searchPaths: []}, nodes: [{hostName: node}]}]}}`, name)
}

func secret(namespace string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: ` + namespace + `}}`
}

// commit takes pairs of a file's name and its content.
func (h *history) commit(message string, files ...string) {
	require.NoError(h, os.MkdirAll(filepath.Join(h.dir, "sites"), 0o755))
	for i := 0; i < len(files); i += 2 {
		if path := filepath.Join(h.dir, "sites", files[i]+".yaml"); files[i+1] == deleted {
			require.NoError(h, os.Remove(path))
		} else {
			require.NoError(h, os.WriteFile(path, []byte(files[i+1]), 0o644))
		}
	}
	h.git("add", "-A")
	h.git("commit", "-q", "--allow-empty", "-m", message)
}

func (h *history) sync() {
	head, err := h.repo.Fetch(h.Context())
	require.NoError(h, err)
	earlier := h.witnesses
	if h.base != "" {
		earlier = append(earlier, h.base)
	}
	h.plan, err = h.repo.Plan(h.Context(), head, earlier)
	require.NoError(h, err)
	h.trailers, err = h.repo.Trailers(h.Context(), h.base, h.plan)
	require.NoError(h, err)
	h.base, h.witnesses = head, h.plan.Witnesses
}

func (h *history) push(files ...string) {
	h.commit("Change", files...)
	h.sync()
}

func (h *history) says(want map[string]string) {
	h.Helper()
	got := map[string]string{}
	for id, r := range h.plan.Revisions {
		switch {
		case r.Removed:
			got[id.Name] = "removed"
		case r.Digest == "":
			got[id.Name] = "unreadable"
		case r.Partial:
			got[id.Name] = "partial"
		default:
			got[id.Name] = "defined"
		}
	}
	require.Equal(h, want, got)
}

func TestUnreadableIsNotAbsentHoweverManyCommitsLater(t *testing.T) {
	h := newHistory(t)
	h.push("a", site("a"), "b", site("b"))
	h.push("a", broken, "c", site("c"))
	h.push("b", deleted)
	h.says(map[string]string{"a": "unreadable", "b": "removed", "c": "defined"})
	h.push("c", broken, "d", site("d"))
	for range 2 * maxWitnesses {
		h.push()
	}
	h.says(map[string]string{"a": "unreadable", "b": "removed", "c": "unreadable", "d": "defined"})
	require.Len(t, h.witnesses, 2)
	require.False(t, h.plan.Unknown(contract.Site("any")).Removed)

	h.push("a", "# closed\n", "c", site("c"))
	h.says(map[string]string{"a": "removed", "b": "removed", "c": "defined", "d": "defined"})
	require.Empty(t, h.witnesses)
	require.True(t, h.plan.Unknown(contract.Site("any")).Removed)
}

func TestAPathThatMatchesNothingIsNotAnEmptyFleet(t *testing.T) {
	h := newHistory(t)
	h.push("a", site("a"))
	h.push("a", deleted)
	h.says(map[string]string{"a": "unreadable"})
}

func TestABrokenPlainFileMakesWhatItMayBelongToPartial(t *testing.T) {
	h := newHistory(t)
	h.push("a", site("a"), "b", site("b"), "a-secret", secret("a"), "shared", secret("shared"))
	h.push("a-secret", broken)
	h.push()
	h.says(map[string]string{"a": "partial", "b": "defined", "fleet/sites": "partial"})
}

func TestARevisionIsFoundAfterAForcePushWhereTheHeadSaysTheSame(t *testing.T) {
	h := newHistory(t)
	h.push("a", site("a"), "b", site("b"))
	old := h.plan.Revisions
	h.git("checkout", "-q", "--orphan", "rewritten")
	h.commit("Start over", "b", strings.Replace(site("b"), "img", "other", 1))
	h.git("branch", "-M", "main")
	h.open()
	for name, found := range map[string]bool{"a": true, "b": false} {
		unit, err := h.repo.Resolve(t.Context(), contract.Site(name), old[contract.Site(name)])
		require.NoError(t, err)
		require.Equal(t, found, unit != nil, name)
	}
	h.sync()
	require.True(t, h.plan.Lost)
}

func TestATrailerCountsOnlyOnTheCommitThatRemovesTheSite(t *testing.T) {
	const closing = "Close a\n\nDeprovision: a"
	for name, c := range map[string]struct {
		commits   func(*history)
		confirmed bool
		refused   string
	}{
		"plain":           {commits: func(h *history) { h.commit(closing, "a", deleted) }, confirmed: true},
		"not at the head": {commits: func(h *history) { h.commit(closing, "a", deleted); h.commit("Later") }, confirmed: true},
		"merged": {commits: func(h *history) {
			h.git("checkout", "-q", "-b", "close")
			h.commit(closing, "a", deleted)
			h.git("checkout", "-q", "main")
			h.git("merge", "-q", "--no-ff", "-m", closing, "close")
		}, confirmed: true},
		"site stays":     {commits: func(h *history) { h.commit(closing) }, refused: "does not remove"},
		"removed before": {commits: func(h *history) { h.commit("Drop", "a", deleted); h.commit(closing) }, refused: "does not remove"},
		"put back":       {commits: func(h *history) { h.commit(closing, "a", deleted); h.commit("Revert", "a", site("a")) }, refused: "back in Git"},
		"only broken":    {commits: func(h *history) { h.commit(closing, "a", broken) }, refused: "cannot be read"},
		"too many": {commits: func(h *history) {
			message := closing
			for i := range maxTrailers {
				message += fmt.Sprint("\nDeprovision: site-", i)
			}
			h.commit(message, "a", deleted)
		}, refused: "at most 10"},
		"too many in one sync": {commits: func(h *history) {
			h.commit(closing, "a", deleted)
			for i := range maxTrailers {
				h.commit(fmt.Sprint("Close\n\nDeprovision: site-", i))
			}
		}, refused: "at most 10"},
		"squashed by Gitea": {commits: func(h *history) {
			h.commit(closing+"\n\nReviewed-on: https://git.example.com/ran/fleet/pulls/7\nReviewed-by: Kari <kari@example.com>", "a", deleted)
		}, confirmed: true},
		"squashed by GitHub": {commits: func(h *history) {
			h.commit(closing+"\n\n---------\n\nCo-authored-by: Kari <kari@example.com>", "a", deleted)
		}, confirmed: true},
		"merged by GitLab": {commits: func(h *history) { h.commit(closing+"\n\nSee merge request ran/fleet!7", "a", deleted) }, confirmed: true},
		"in the body": {
			commits: func(h *history) { h.commit(closing+"\n\nThat is how it is done.", "a", deleted) }, refused: "last paragraph",
		},
		"before a note": {commits: func(h *history) { h.commit(closing+"\n\nNote: not yet", "a", deleted) }, refused: "last paragraph"},
		"in a list":     {commits: func(h *history) { h.commit("Close a\n\n* Deprovision: a\n* Tidy", "a", deleted) }, refused: "last paragraph"},
		"the subject":   {commits: func(h *history) { h.commit("Deprovision: a", "a", deleted) }, refused: "last paragraph"},
		"only quoted":   {commits: func(h *history) { h.commit(closing + "\n\nThat is how it is done.") }},
		"force-pushed": {commits: func(h *history) {
			h.git("commit", "-q", "--amend", "-m", "Rewritten")
			h.commit(closing, "a", deleted)
		}},
		"first sync": {commits: func(h *history) { h.commit(closing, "a", deleted); h.base = "" }},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t)
			h.push("a", site("a"), "b", site("b"))
			c.commits(h)
			h.sync()
			trailer, confirmed := h.trailers.Confirmed[contract.Site("a")]
			require.Equal(t, c.confirmed, confirmed)
			require.Equal(t, confirmed, trailer.Subject == "Close a")
			require.Equal(t, c.refused == "", len(h.trailers.Refused) == 0)
			require.Contains(t, h.trailers.Refused[contract.Site("a")], c.refused)
		})
	}
}

func TestASiteThatIsRemovedWhileAnotherFileBreaksSaysSo(t *testing.T) {
	h := newHistory(t)
	h.push("oslo", site("oslo"), "alta", site("alta"), "voss", site("voss"))
	h.push("oslo", broken+", name: alta", "alta", deleted, "voss", deleted)
	h.push()
	h.says(map[string]string{"oslo": "unreadable", "alta": "unreadable", "voss": "removed"})
	own := h.plan.Revisions[contract.Site("oslo")].Problems
	require.NotContains(t, own, missing)
	require.Equal(t, append([]contract.Problem{missing}, own...), h.plan.Revisions[contract.Site("alta")].Problems)
}
