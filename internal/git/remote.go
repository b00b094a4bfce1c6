package git

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/ztpflow/ztpflow/internal/auth"
)

// Remote says where a repository is, and how to reach it. The files are read at every
// fetch, so they can be replaced while ztpflow runs.
type Remote struct {
	// URL is https, http, ssh (also as user@host:path), or a local path.
	URL string
	// Branch is the remote's default branch if empty.
	Branch string
	// Username and Token are for https. They override any in the URL.
	Username, Token string
	// TokenFile takes the place of Token.
	TokenFile string
	// CAFile holds PEM certificates that are trusted beside the system's.
	CAFile string
	// SSHKeyFile is a private key with no passphrase. Without one, the SSH agent is asked.
	SSHKeyFile string
	// KnownHostsFile replaces ~/.ssh/known_hosts. A host that is not listed is refused.
	KnownHostsFile string
}

// Redact returns a URL without its credentials, and without its query, which may hold some.
// It works on the text, because a URL with an unescaped password does not parse.
func Redact(url string) string {
	scheme, rest, ok := strings.Cut(url, "://")
	at := strings.LastIndex(rest, "@")
	switch {
	case !ok:
		if at := strings.LastIndex(url, "@"); at >= 0 && strings.Contains(url[:at], ":") {
			return url[at+1:]
		}
		return url
	case scheme == "file":
		return url
	case at >= 0 && scheme == "ssh":
		user, _, _ := strings.Cut(rest[:at], ":")
		rest = user + rest[at:]
	case at >= 0:
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}

// origin is a Remote that was checked, with its credentials moved out of the URL.
type origin struct {
	Remote
	endpoint *transport.Endpoint
	// shown is the only form of the URL that may appear in an error.
	shown   string
	secrets []string
}

func parseRemote(r Remote) (origin, error) {
	o := origin{Remote: r, shown: Redact(r.URL)}
	if r.URL == "" {
		return o, errors.New("the repository has no URL")
	}
	o.Branch = strings.TrimPrefix(r.Branch, "refs/heads/")
	if o.Branch != "" && plumbing.NewBranchReferenceName(o.Branch).Validate() != nil {
		return o, fmt.Errorf("%q is not the name of a branch", r.Branch)
	}
	e, err := transport.NewEndpoint(r.URL)
	// An unescaped slash in a password moves the rest of it into the path.
	web := err == nil && (e.Protocol == "https" || e.Protocol == "http")
	if err != nil || (web && strings.Contains(e.Path, "@")) {
		return o, fmt.Errorf("%q is not a Git URL; percent-encode any special character in its credentials", o.shown)
	}
	o.endpoint = e
	o.Token = strings.TrimSpace(r.Token)
	o.secrets = []string{o.Token, e.Password}
	switch {
	case web:
		if e.Password == "" {
			// A lone user name is a token, unless a token was given beside it.
			if o.Token == "" && o.TokenFile == "" {
				e.User, e.Password = "", e.User
			}
			o.secrets = append(o.secrets, e.Password)
		}
		if _, query, ok := strings.Cut(e.Path, "?"); ok {
			o.secrets = append(o.secrets, query)
		}
		o.Username, o.Token = cmp.Or(r.Username, e.User, "git"), cmp.Or(o.Token, e.Password)
		e.User, e.Password = "", ""
		o.URL = e.String()
	case e.Protocol == "ssh":
		o.URL = o.shown
	case e.Protocol != "file":
		return o, fmt.Errorf("%s: the protocol %s is not supported; use https, ssh or a local path", o.shown, e.Protocol)
	}
	return o, nil
}

// withToken returns the origin for one exchange, with the token that its file holds now.
func (o origin) withToken() (_ origin, err error) {
	if o.TokenFile != "" && o.endpoint.Protocol != "ssh" && o.endpoint.Protocol != "file" {
		o.Token, err = auth.ReadToken(o.TokenFile)
		o.secrets = append(slices.Clip(o.secrets), o.Token)
	}
	return o, err
}
