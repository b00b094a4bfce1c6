package auth

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATokenFileHoldsOneWordAndIsNeverQuoted(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s3cret")
	_, err := ReadToken(path)
	require.ErrorContains(t, err, "no such file")
	require.NotContains(t, err.Error(), "s3cret")
	for text, want := range map[string]string{
		"s3cret": "", "\ufeffs3cret\r\n": "", "\n  s3cret\n\n": "",
		" \n": "is empty", "token: s3cret": "more than one word", "s3cret\ns3cret": "more than one word", "s3cret\x00\xff": "not text",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		token, err := ReadToken(path)
		if want == "" {
			require.NoError(t, err)
			require.Equal(t, "s3cret", token)
			continue
		}
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "s3cret")
	}
}
