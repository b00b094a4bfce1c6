// Package tokens says who holds a bearer token, by a file or by asking the hub.
package tokens

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	minToken   = 16
	maxName    = 200
	hashPrefix = "sha256:"
)

// hash stands for a token in a map, so that the time of a lookup says nothing of the tokens in it.
type hash = [sha256.Size]byte

// File is a list of tokens, one "NAME ROLE TOKEN" a line, perhaps with a selector after that.
type File struct {
	path string

	mu      sync.Mutex
	text    []byte
	callers map[hash]contract.Caller
}

// OpenFile fails unless the file can be used as it is now.
func OpenFile(path string) (*File, error) {
	f := &File{path: path}
	callers, err := f.load()
	if err == nil && len(callers) == 0 {
		err = fmt.Errorf("%s lists no token; add a line 'NAME ROLE TOKEN'", path)
	}
	return f, err
}

// Authenticate reads the file at every call, so a change counts at once. While the file is
// broken no token counts, since the broken edit may have been meant to revoke one.
func (f *File) Authenticate(_ context.Context, token string) (contract.Caller, error) {
	callers, err := f.load()
	return callers[sha256.Sum256([]byte(token))], err
}

func (f *File) load() (map[hash]contract.Caller, error) {
	text, err := yamldoc.ReadText(f.path)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.callers == nil || !bytes.Equal(text, f.text) {
		f.text = text
		f.callers, err = parse(f.path, string(text))
	}
	return f.callers, err
}

// parse quotes nothing in its errors: with the columns mixed up, any of them may be the token.
func parse(path, text string) (map[hash]contract.Caller, error) {
	callers, lines := map[hash]contract.Caller{}, map[hash]int{}
	for i, line := range strings.Split(text, "\n") {
		fields := strings.Fields(line)
		if comment := slices.IndexFunc(fields, func(f string) bool { return f[0] == '#' }); comment >= 0 {
			fields = fields[:comment]
		}
		if len(fields) == 0 {
			continue
		}
		caller, token, err := parseLine(fields)
		if first, twice := lines[token]; err == nil && twice {
			err = fmt.Errorf("the token is that of line %d; give each line its own", first)
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		callers[token], lines[token] = caller, i+1
	}
	return callers, nil
}

func parseLine(fields []string) (caller contract.Caller, token hash, err error) {
	if len(fields) < 3 {
		return caller, token, errors.New("a line must be 'NAME ROLE TOKEN', with white space between the three and in none of them")
	}
	caller = contract.Caller{Name: fields[0], Role: contract.Role(strings.ToLower(fields[1]))}
	switch {
	case len(caller.Name) > maxName:
		return caller, token, fmt.Errorf("the name is longer than %d bytes; shorten it", maxName)
	case !slices.Contains(contract.Roles(), caller.Role):
		return caller, token, errors.New("the second word is not a role; use view, operate, reinstall or deprovision")
	}
	if token, err = parseToken(fields[2]); err != nil || len(fields) == 3 {
		return caller, token, err
	}
	// A bare word is a selector too, and more likely a token that has been split, or a comment with no #.
	text := strings.Join(fields[3:], " ")
	if _, err := labels.Parse(text); err != nil || !strings.ContainsAny(text, "=(") {
		return caller, token, errors.New("a line must be 'NAME ROLE TOKEN', and may end in an unquoted selector such as region=north")
	}
	return contract.Caller{Name: caller.Name, Grants: []contract.Grant{{Role: caller.Role, Selector: text}}}, token, nil
}

func parseToken(word string) (hash, error) {
	if digits, hashed := strings.CutPrefix(strings.ToLower(word), hashPrefix); hashed {
		sum, err := hex.DecodeString(digits)
		if err != nil || len(sum) != sha256.Size {
			return hash{}, errors.New(`64 hex digits must follow sha256:; get them with 'printf %s "$TOKEN" | sha256sum'`)
		}
		return hash(sum), nil
	}
	switch {
	case strings.ContainsFunc(word, func(r rune) bool { return r > '~' || r < '!' || strings.ContainsRune(`"';\`, r) }):
		return hash{}, errors.New("the token has a quote, a semicolon, a backslash or a character outside ASCII; " +
			"write it bare, or make one with 'openssl rand -hex 32'")
	case len(word) < minToken:
		return hash{}, fmt.Errorf("the token has fewer than %d characters; make one with 'openssl rand -hex 32'", minToken)
	}
	return sha256.Sum256([]byte(word)), nil
}
