package git

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/memory"
	"golang.org/x/crypto/ssh/agent"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

// fetchTarget keeps a fetch's objects on disk, and all else in memory: go-git rewrites a
// reference in place, so a kill could leave it empty.
type fetchTarget struct {
	*filesystem.ObjectStorage
	memory.ReferenceStorage
	memory.ShallowStorage
	memory.IndexStorage
	memory.ConfigStorage
	memory.ModuleStorage
}

func (*fetchTarget) AddAlternate(string) error { return errors.ErrUnsupported }

func (o origin) reference() plumbing.ReferenceName {
	if o.Branch == "" {
		return plumbing.HEAD
	}
	return plumbing.NewBranchReferenceName(o.Branch)
}

func (o origin) config() *config.RemoteConfig {
	return &config.RemoteConfig{Name: gogit.DefaultRemoteName, URLs: []string{o.URL}}
}

// download writes what lies between last and the remote's head to a storage, and returns that head.
func (o origin) download(ctx context.Context, to *filesystem.Storage, last plumbing.Hash, limit time.Duration) (plumbing.Hash, error) {
	if o.endpoint.Protocol == "file" {
		return o.copyLocal(ctx, to, last)
	}
	const local = "refs/heads/mirror"
	target := &fetchTarget{ObjectStorage: &to.ObjectStorage, ReferenceStorage: memory.ReferenceStorage{}}
	if !last.IsZero() {
		target.ReferenceStorage[local] = plumbing.NewHashReference(local, last)
	}
	// Without the plus, a force-push would be refused in silence.
	options := &gogit.FetchOptions{RefSpecs: []config.RefSpec{config.RefSpec("+" + o.reference() + ":" + local)}, Tags: gogit.NoTags}
	err := o.watched(ctx, limit, func(ctx context.Context, through transport.ProxyOptions) error {
		if err := o.authenticate(ctx, options); err != nil {
			return err
		}
		options.ProxyOptions = through
		return gogit.NewRemote(target, o.config()).FetchContext(ctx, options)
	})
	if err != nil && !errors.Is(err, gogit.NoErrAlreadyUpToDate) {
		return plumbing.ZeroHash, err
	}
	head, err := target.Reference(local)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	return head.Hash(), nil
}

// authenticate holds a connection to the SSH agent until the context ends.
func (o origin) authenticate(ctx context.Context, options *gogit.FetchOptions) (err error) {
	if o.endpoint.Protocol == "ssh" {
		options.Auth, err = o.sshAuth(ctx)
		return err
	}
	if o.Token != "" {
		options.Auth = &githttp.BasicAuth{Username: o.Username, Password: o.Token}
	}
	if o.CAFile == "" {
		return nil
	}
	options.CABundle, err = auth.AddCAFile(x509.NewCertPool(), o.CAFile)
	return err
}

func (o origin) sshAuth(ctx context.Context) (transport.AuthMethod, error) {
	var files []string
	if o.KnownHostsFile != "" {
		files = append(files, o.KnownHostsFile)
	}
	known, err := gitssh.NewKnownHostsDb(files...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the known hosts in %s: %w", cmp.Or(o.KnownHostsFile, "~/.ssh/known_hosts"), err)
	}
	hosts := gitssh.HostKeyCallbackHelper{
		HostKeyCallback: known.HostKeyCallback(),
		// Left to choose, the server may offer a type of key that the file does not list.
		HostKeyAlgorithms: known.HostKeyAlgorithms(net.JoinHostPort(o.endpoint.Host, strconv.Itoa(cmp.Or(o.endpoint.Port, 22)))),
	}
	user := cmp.Or(o.endpoint.User, o.Username, "git")
	if o.SSHKeyFile == "" {
		// go-git would never close its own connection to the agent.
		conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("SSH_AUTH_SOCK"))
		if err != nil {
			return nil, fmt.Errorf("no SSH key file is set, and no agent answers at SSH_AUTH_SOCK: %w", err)
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		return &gitssh.PublicKeysCallback{User: user, Callback: agent.NewClient(conn).Signers, HostKeyCallbackHelper: hosts}, nil
	}
	key, err := gitssh.NewPublicKeysFromFile(user, o.SSHKeyFile, "")
	if err != nil {
		return nil, fmt.Errorf("cannot use the SSH key in %s: %w", o.SSHKeyFile, err)
	}
	key.HostKeyCallbackHelper = hosts
	return key, nil
}

// explain turns a failed fetch into an error that says what to do, and holds no secret.
func (o origin) explain(err error) error {
	for _, ours := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, ours) {
			return fmt.Errorf("cannot fetch %s: %w", o.shown, ours)
		}
	}
	text := o.describe(err)
	for _, secret := range o.secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, "***", url.QueryEscape(secret), "***").Replace(text)
		}
	}
	// A server may answer with a whole page.
	const maxLength = 400
	text = contract.ClipTo(strings.Join(strings.Fields(text), " "), maxLength)
	return fetchError{fmt.Sprintf("cannot fetch %s: %s", o.shown, text), kindsOf(err)}
}

func (o origin) describe(err error) string {
	text := err.Error()
	switch {
	case errors.Is(err, gogit.NoMatchingRefSpecError{}), errors.Is(err, plumbing.ErrReferenceNotFound):
		if o.Branch == "" {
			return "its default branch has no commit; push one, or name a branch"
		}
		return fmt.Sprintf("it has no branch %q", o.Branch)
	case isDiskFull(err):
		return "the disk is full (" + text + "); free space in the data directory"
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return "it has no commit yet"
	case errors.Is(err, gogit.ErrRepositoryNotExists):
		return "there is no Git repository at this path"
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return "the server refused access; check the user name and the token"
	case strings.Contains(text, "knownhosts: key is unknown"):
		return "the server's host key is unknown; add it to the known hosts file"
	case strings.Contains(text, "knownhosts: key mismatch"):
		return "the server's host key is not the one in the known hosts file"
	case strings.Contains(text, "certificate signed by unknown authority"):
		return "the server's certificate is signed by an unknown authority; give that authority's certificate as the CA file"
	}
	return text
}
