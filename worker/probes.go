package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// With each probe's own timeout, these name an outage within a minute.
const (
	hubInterval = 5 * time.Second
	// hubRetry is shorter, since every request fails until a check has passed.
	hubRetry     = time.Second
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

// probes find the outages that one worker can see. They write nothing to the hub, and start no sync.
type probes struct {
	*health.Failures
	config Config
	// temporal is nil for an observer.
	temporal client.Client
	link     *kube.Link
	// hubHasAnswered is false until the first check passes.
	hubHasAnswered atomic.Bool
	// unfetched has each repository whose last fetch failed. Only another fetch can show that it is fixed.
	unfetched map[string]*atomic.Pointer[gitrepo.Repo]
}

func newProbes(config Config, temporal client.Client, link *kube.Link) *probes {
	p := &probes{Failures: health.NewFailures(config.Log), config: config, temporal: temporal, link: link}
	p.unfetched = map[string]*atomic.Pointer[gitrepo.Repo]{}
	for _, repo := range config.Repos {
		p.unfetched[repo.Name] = &atomic.Pointer[gitrepo.Repo]{}
	}
	return p
}

// resume takes up the outages that were last reported, so that a restart neither ends one nor resets its time.
func (p *probes) resume(board health.Board) {
	for _, outage := range board.LastOutages() {
		if outage.Part == contract.PartHub || outage.Part == contract.PartGit && p.unfetched[outage.Repo] != nil {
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

// keepCheckingHub calls then after each check, until the context ends.
func (p *probes) keepCheckingHub(ctx context.Context, then func(context.Context)) {
	for {
		pause := hubInterval
		if p.CheckHub(ctx) != nil {
			pause = hubRetry
		}
		if ctx.Err() != nil {
			return
		}
		then(ctx)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// CheckHub asks the hub now. It returns a failure at once, even one that does not count as an outage yet.
func (p *probes) CheckHub(ctx context.Context) *contract.Outage {
	began := time.Now()
	err := p.link.Check(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err == nil {
		p.hubHasAnswered.Store(true)
		p.Pass(probeHub)
		return nil
	}
	allowance := grace
	if !p.hubHasAnswered.Load() || errors.As(err, new(*health.WrongHubError)) {
		allowance = 0
	}
	return new(p.Fail(probeHub, contract.Outage{Part: contract.PartHub, Since: began, Message: err.Error()}, allowance))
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

// forgetMirrors is for the end of a session, since the next opens the same folders.
func (p *probes) forgetMirrors() {
	for _, mirror := range p.unfetched {
		mirror.Store(nil)
	}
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
	if wasOut && !p.isOut(repo.Name) && p.temporal != nil {
		ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
		defer cancel()
		// After failures the next poll may be far off. If this is lost, that poll makes up for it.
		_ = p.temporal.SignalWorkflow(ctx, contract.RepoWorkflowID(repo.Name), "", contract.SignalSync, nil)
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

// temporalTimeout bounds a probe's calls to Temporal.
const temporalTimeout = 10 * time.Second

func (w *Worker) report() wire.WorkerReport {
	return wire.WorkerReport{
		Worker: w.name, At: time.Now().UTC(), Outages: w.probes.Outages(),
		Idle: w.session.Load() == nil, Refused: w.binding.refusal(),
	}
}

// keepReporting posts a change at once, and otherwise only shows that the worker is there.
func (w *Worker) keepReporting(ctx context.Context) {
	var last wire.WorkerReport
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		report := w.report()
		same := report
		same.At = last.At
		if report.At.Sub(last.At) >= health.ReportInterval || !reflect.DeepEqual(same, last) {
			w.post(ctx, report)
			last = report
		}
	}, 250*time.Millisecond)
}

// post is also the probe of Temporal's database, since a report is a write to it.
func (w *Worker) post(ctx context.Context, report wire.WorkerReport) {
	posting, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	// That this worker could not write is over once anybody reads it.
	report.Outages = slices.DeleteFunc(slices.Clone(report.Outages), func(o contract.Outage) bool { return o.Halts })
	err := health.Post(posting, w.temporal, w.config.Temporal.Namespace, report)
	switch {
	case err == nil:
		w.probes.Pass(probeReport)
	case ctx.Err() != nil:
	case w.config.EmbeddedTemporal:
		w.probes.Fail(probeReport, contract.Outage{Part: contract.PartDisk, Since: report.At, Halts: true, Message: fmt.Sprintf(
			"the database in %s cannot write (%v), so nothing advances; see whether its disk is full",
			w.config.DataDir, err)}, health.Silence)
	default:
		w.probes.Fail(probeReport, contract.Outage{Part: contract.PartTemporal, Since: report.At, Halts: true, Message: fmt.Sprintf(
			"Temporal does not answer or cannot write (%v), so nothing advances; check it and its database", err)}, health.Silence)
	}
}
