package tokens

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ztpflow/ztpflow/contract"
)

const kari, ola = "secret-of-kari-0123", "secret-of-ola#4567"

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "tokens")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestAFileGivesTheSameCallersHoweverItWasSaved(t *testing.T) {
	hashed := fmt.Sprintf("sha256:%X", sha256.Sum256([]byte(kari)))
	clean := "kåre@example.com Deprovision " + hashed + "\n\n# on call\n  ola\tview " + ola + " # until May\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), wide} {
		file, err := OpenFile(write(t, text))
		require.NoError(t, err)
		for token, want := range map[string]contract.Caller{
			kari: {Name: "kåre@example.com", Role: contract.RoleDeprovision}, ola: {Name: "ola", Role: contract.RoleView},
			hashed: {}, "": {}, kari + " ": {},
		} {
			got, err := file.Authenticate(t.Context(), token)
			require.NoError(t, err)
			require.Equal(t, want, got, token)
		}
	}
}

func TestABadLineIsNamedAndNeverQuoted(t *testing.T) {
	for line, want := range map[string]string{
		ola:                                  ":2: a line must be 'NAME ROLE TOKEN'",
		"ola,view," + ola:                    ":2: a line must be",
		"ola " + ola + " view":               ":2: the second word is not a role",
		"ola view secret":                    ":2: the token has fewer than 16",
		`ola view "` + ola + `"`:             ":2: the token has a quote",
		"ola view sha256:secret":             ":2: 64 hex digits",
		"ola view " + kari:                   ":2: the token is that of line 1",
		strings.Repeat("o", 201) + " view x": ":2: the name is longer",
	} {
		path := write(t, "kari view "+kari+"\n"+line)
		_, err := OpenFile(path)
		require.ErrorContains(t, err, path+want)
		require.NotContains(t, err.Error(), "secret")
	}
	_, err := OpenFile(write(t, "# nobody yet\n"))
	require.ErrorContains(t, err, "lists no token")
}

func TestAChangeCountsAtOnceAndABrokenFileAdmitsNobody(t *testing.T) {
	path := write(t, "kari operate "+kari)
	file, err := OpenFile(path)
	require.NoError(t, err)
	for _, c := range []struct {
		text   string
		role   contract.Role
		broken bool
	}{
		{"kari view " + kari, contract.RoleView, false},
		{"kari view " + kari + "\noops", "", true},
		{"kari view " + kari + "\noops", "", true},
		{"kari operate " + kari, contract.RoleOperate, false},
		{"", "", false},
	} {
		require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
		caller, err := file.Authenticate(t.Context(), kari)
		require.Equal(t, c.role, caller.Role, c.text)
		require.Equal(t, c.broken, err != nil, c.text)
	}
	require.NoError(t, os.Remove(path))
	_, err = file.Authenticate(t.Context(), kari)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestAFourthColumnLimitsTheRole(t *testing.T) {
	for _, selector := range []string{"region=north", "region in (north, west),tier!=lab"} {
		callers, err := parse("tokens", "north-team operate "+kari+" "+selector+" # on call\r\n")
		require.NoError(t, err)
		want := contract.Caller{Name: "north-team", Grants: []contract.Grant{{Role: contract.RoleOperate, Selector: selector}}}
		require.Equal(t, want, callers[sha256.Sum256([]byte(kari))])
	}
	for _, selector := range []string{"north", `"region=north"`, "region=north tier=lab", ola} {
		_, err := parse("tokens", "north-team operate "+kari+" "+selector)
		require.ErrorContains(t, err, "tokens:1: a line must be")
		require.NotContains(t, err.Error(), ola)
	}
}
