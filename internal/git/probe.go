package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/storage/memory"
)

// probeTimeout ends a probe of an SSH server that sends its own keepalives while Git behind it hangs.
const probeTimeout = longestSilence + 5*time.Second

// The kinds of failed fetch. Test for them with errors.Is.
var (
	// ErrUnavailable means that the remote cannot be read: it does not answer, or refuses us.
	ErrUnavailable = errors.New("the remote is unavailable")
	// ErrSilent is the ErrUnavailable of a server that hangs.
	ErrSilent = errors.New("the server has not answered")
	// ErrDiskFull means that the mirror cannot grow.
	ErrDiskFull = errors.New("the disk is full")
)

// fetchError has a text with no secret in it, and keeps of its cause only the kinds.
type fetchError struct {
	text  string
	kinds []error
}

func (e fetchError) Error() string   { return e.text }
func (e fetchError) Unwrap() []error { return e.kinds }

// kindsOf returns none for a remote that has answered, and only lacks the branch.
func kindsOf(err error) []error {
	is := func(kind error) bool { return errors.Is(err, kind) }
	switch {
	case is(ErrSilent):
		return []error{ErrSilent, ErrUnavailable}
	case isDiskFull(err):
		return []error{ErrDiskFull}
	case is(gogit.NoMatchingRefSpecError{}), is(plumbing.ErrReferenceNotFound), is(transport.ErrEmptyRemoteRepository):
		return nil
	default:
		return []error{ErrUnavailable}
	}
}

// isDiskFull goes by the text, since go-git does not always wrap a cause.
func isDiskFull(err error) bool {
	return slices.ContainsFunc([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, func(errno syscall.Errno) bool {
		return strings.HasSuffix(err.Error(), ": "+errno.Error())
	})
}

// Probe asks a remote for its branches, as `git ls-remote` does. It fails as a fetch would.
func Probe(ctx context.Context, r Remote) error {
	o, err := parseRemote(r)
	if err != nil {
		return err
	}
	if o.endpoint.Protocol == "file" {
		if _, err := gogit.PlainOpenWithOptions(o.endpoint.Path, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true}); err != nil {
			return o.explain(err)
		}
		return nil
	}
	if o, err = o.withToken(); err != nil {
		return o.explain(err)
	}
	bounded, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err = o.watched(bounded, longestSilence, o.listBranches)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return o.explain(ctx.Err())
	case bounded.Err() != nil:
		return o.explain(fmt.Errorf("%w in full within %s; check it, and any proxy on the way", ErrSilent, probeTimeout))
	default:
		return o.explain(err)
	}
}

func (o origin) listBranches(ctx context.Context, through transport.ProxyOptions) error {
	var access gogit.FetchOptions
	if err := o.authenticate(ctx, &access); err != nil {
		return err
	}
	remote := gogit.NewRemote(memory.NewStorage(), o.config())
	_, err := remote.ListContext(ctx, &gogit.ListOptions{Auth: access.Auth, CABundle: access.CABundle, ProxyOptions: through})
	return err
}
