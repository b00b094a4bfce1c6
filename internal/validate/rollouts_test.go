package validate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/catalog"
)

func TestARolloutIsCheckedAgainstThePoliciesInGit(t *testing.T) {
	t.Parallel()
	const policy = "{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {name: du-config, namespace: ztp}}\n---\n"
	for spec, want := range map[string]string{
		"policies: [du-config, ztp/du-config], maxConcurrency: 1": "",
		"policies: [du-confg], maxConcurrency: 1":                 `the policy "du-confg", which is not in Git; did you mean "du-config"?`,
		"policies: [du-config], maxConcurency: 1":                 "all.yaml:3: spec.maxConcurency: unknown field",
	} {
		dir := t.TempDir()
		text := policy + "{apiVersion: ztpflow.io/v1, kind: Rollout, metadata: {name: r}, spec: {sites: [elsewhere], " + spec + "}}"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(text), 0o600))
		loaded, err := catalog.Checkout{Dir: dir}.Load("fleet")
		require.NoError(t, err)
		if problems := Problems(loaded); want == "" {
			require.Empty(t, problems)
		} else {
			require.Len(t, problems, 1)
			require.Contains(t, problems[0].String(), want)
		}
	}
}
