package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAGitLFSPointerIsNeverTakenForTheFile(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("4d", 32) + "\nsize 20480\n"
	for _, generator := range []string{"configMapGenerator", "secretGenerator"} {
		repo := files{kust: generator + ": [{name: bundle, namespace: shared, files: [ca.der]}]\n", "ca.der": "text"}
		repo.sound(t)
		problems := said(repo.with("ca.der", pointer).load(t).Unreadable())
		require.Contains(t, problems, "ca.der")
		require.Contains(t, problems, "Git LFS")
	}
}
