package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/health"
)

// With each probe's own timeout, these name an outage within a minute.
const (
	gitInterval  = 20 * time.Second
	diskInterval = health.ReportInterval
	// grace keeps one lost request from counting as an outage.
	grace = 10 * time.Second
	// diskMargin is the room that the data directory must have.
	diskMargin = 1 << 20
)

// The probes. Those of repositories are named by gitProbe.
const (
	probeHub     = "hub"
	probeDisk    = "disk"
	probeReport  = "report"
	probeSession = "session"
)

func gitProbe(repo string) string { return "git/" + repo }

// probes find the outages of Git and of the disk that one worker can see.
type probes struct {
	*health.Failures
	config Config
	// recovered is told of a repository that answers again.
	recovered func(ctx context.Context, repo string)
	// unfetched has each repository whose last fetch failed. Only another fetch can show that it is fixed.
	unfetched map[string]*atomic.Pointer[gitrepo.Repo]
}

func newProbes(config Config, recovered func(context.Context, string)) *probes {
	p := &probes{Failures: health.NewFailures(config.Log), config: config, recovered: recovered}
	p.unfetched = map[string]*atomic.Pointer[gitrepo.Repo]{}
	for _, repo := range config.Repos {
		p.unfetched[repo.Name] = &atomic.Pointer[gitrepo.Repo]{}
	}
	return p
}

// resume takes up the outages that were last reported, so that a restart neither ends one nor resets its time.
func (p *probes) resume(board health.Board) {
	for _, outage := range board.LastOutages() {
		if outage.Part == contract.PartGit && p.unfetched[outage.Repo] != nil {
			p.Fail(outage.Key(), outage, 0)
		}
	}
}

// run probes Git and the disk until the context ends.
func (p *probes) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, repo := range p.config.Repos {
		running.Go(func() { wait.UntilWithContext(ctx, func(ctx context.Context) { p.checkGit(ctx, repo) }, gitInterval) })
	}
	wait.UntilWithContext(ctx, func(context.Context) { p.checkDisk() }, diskInterval)
}

// fetched takes note of how a fetch went.
func (p *probes) fetched(ctx context.Context, name string, repo *gitrepo.Repo, began time.Time, err error) {
	if ctx.Err() != nil {
		return
	}
	if !p.noteGit(name, began, err) {
		repo = nil
	}
	p.unfetched[name].Store(repo)
}

func (p *probes) checkGit(ctx context.Context, repo Repo) {
	began, wasOut := time.Now(), p.isOut(repo.Name)
	if mirror := p.unfetched[repo.Name].Load(); mirror != nil {
		if _, err := mirror.Fetch(ctx); p.unfetched[repo.Name].Load() == mirror {
			p.fetched(ctx, repo.Name, mirror, began, err)
		}
	} else {
		_ = p.askGit(ctx, repo) // It has taken note.
	}
	if wasOut && !p.isOut(repo.Name) {
		p.recovered(ctx, repo.Name)
	}
}

func (p *probes) askGit(ctx context.Context, repo Repo) error {
	began := time.Now()
	err := git.Probe(ctx, repo.Remote())
	if ctx.Err() == nil && p.unfetched[repo.Name].Load() == nil {
		p.noteGit(repo.Name, began, err)
	}
	return err
}

func (p *probes) isOut(repo string) bool {
	return slices.ContainsFunc(p.Outages(), func(o contract.Outage) bool { return o.Repo == repo })
}

// noteGit passes a remote that answers and only lacks a branch or a signature, which the repository's status names.
func (p *probes) noteGit(repo string, began time.Time, err error) (failed bool) {
	outage := contract.Outage{Part: contract.PartGit, Repo: repo, Since: began}
	switch {
	case errors.Is(err, git.ErrDiskFull):
		outage.Part, outage.Message = contract.PartDisk, fmt.Sprintf("the mirror of repository %s cannot be written: %v", repo, err)
		p.Fail(gitProbe(repo), outage, 0)
	case errors.Is(err, git.ErrUnavailable):
		outage.Message = fmt.Sprintf("no push to repository %s reaches the fleet: %v", repo, err)
		p.Fail(gitProbe(repo), outage, grace)
	default:
		p.Pass(gitProbe(repo))
		return false
	}
	return true
}

// checkDisk writes a file, since free blocks say nothing of quotas, limits or a read-only mount.
func (p *probes) checkDisk() {
	began, path := time.Now(), filepath.Join(p.config.DataDir, "probe")
	err := os.WriteFile(path, make([]byte, diskMargin), 0o600)
	if _ = os.Remove(path); err == nil { // The next probe writes over one that is left.
		p.Pass(probeDisk)
		return
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	state, fix := "cannot be written", "fix that"
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG) {
		state, fix = "is full", "free space there"
	}
	effect := "no new commit can be fetched"
	if p.config.EmbeddedTemporal {
		effect = "nothing advances"
	}
	p.Fail(probeDisk, contract.Outage{Part: contract.PartDisk, Since: began, Halts: p.config.EmbeddedTemporal, Message: fmt.Sprintf(
		"the disk of %s %s (%v), so %s; %s, which needs no restart", workerName(p.config.DataDir), state, err, effect, fix)}, 0)
}
