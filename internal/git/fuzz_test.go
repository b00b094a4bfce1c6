package git

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzTrailers(f *testing.F) {
	f.Add("Remove a\n\nDeprovision: a\n  b\nSigned-off-by: T\r\n# c\n")
	f.Fuzz(func(t *testing.T, message string) {
		for _, value := range (Commit{Message: message}).Trailers("Deprovision") {
			require.NotContains(t, value, "\n")
		}
		require.Empty(t, Commit{Message: message + "\n\nMore prose."}.Trailers("Deprovision"))
	})
}

func FuzzPasswordIsNeverShown(f *testing.F) {
	f.Add("p@ss", "/w:rd?#")
	f.Fuzz(func(t *testing.T, before, after string) {
		const marker = "hunter2"
		for _, password := range []string{before + marker + after, url.PathEscape(before + marker + after)} {
			o, err := parseRemote(Remote{URL: "https://me:" + password + "@example.com/r.git"})
			shown := o.shown
			if err != nil {
				shown += err.Error()
			} else {
				shown += o.URL
			}
			require.False(t, strings.Contains(shown, marker), shown)
		}
	})
}
