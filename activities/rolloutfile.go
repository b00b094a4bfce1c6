package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/gitrollout"
	"github.com/ztpflow/ztpflow/internal/pace"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// RolloutFiles are the activities that start and steer the rollouts in Git.
type RolloutFiles struct {
	*Environment
	// Post sets a commit's status, if its repository has a host for that.
	Post func(context.Context, wire.CommitStatus) error
}

// rolloutRun is the latest run of a rollout's name. It is zero if Temporal has none.
type rolloutRun struct {
	id      string
	running bool
	origin  wire.Origin
	contract.RolloutStatus
}

func (e *Environment) latestRollout(ctx context.Context, name string) (rolloutRun, error) {
	run, err := visibility.Latest(ctx, e.Temporal, contract.RolloutWorkflowID(name))
	if run == nil {
		return rolloutRun{}, err
	}
	latest := rolloutRun{id: run.GetExecution().GetRunId(), running: visibility.IsRunning(run)}
	latest.Phase = contract.RolloutPlanning
	visibility.Memo(run.GetMemo(), wire.MemoOrigin, &latest.origin)
	if visibility.Memo(run.GetMemo(), contract.MemoStatus, &latest.RolloutStatus); !latest.running && !latest.Phase.Ended() {
		latest.Phase, latest.Message = contract.RolloutAborted, "its workflow was terminated"
	}
	latest.running = !latest.Phase.Ended()
	return latest, err
}

// AwaitRolloutPhase returns once a rollout has left the phase in which its file's workflow saw it.
func (f *RolloutFiles) AwaitRolloutPhase(ctx context.Context, state wire.FileState) error {
	defer keepAlive(ctx)()
	for began := time.Now(); ; {
		if run, err := f.latestRollout(ctx, state.News.Name); err != nil || run.Phase != state.Phase {
			return err
		}
		if err := pause(ctx, nil, min(askInterval+time.Since(began)/10, 10*time.Second)); err != nil {
			return err
		}
	}
}

// filePass is one look at a rollout's file, its record and its workflow.
type filePass struct {
	*RolloutFiles
	wire.FileState
	// inGit is what the newest commit says of the file.
	inGit  fileInGit
	record *fileRecord
	run    rolloutRun
	silent silence
	// deferred is true if some of the steering has to wait.
	deferred bool
}

// FollowRolloutFile does what a rollout's file asks for now. It is safe to repeat.
func (f *RolloutFiles) FollowRolloutFile(ctx context.Context, state wire.FileState) (_ wire.FileState, err error) {
	defer keepAlive(ctx)()
	p, news := &filePass{RolloutFiles: f, FileState: state, silent: silence{}}, state.News
	p.Status, p.Phase, p.Settled = wire.FileStatus{Name: news.Name, Commit: news.Commit}, "", false
	readings, err := p.read(ctx)
	if err != nil {
		return state, err
	}
	// Only the newest commit counts, which also keeps a signal from naming an old or an unsigned one.
	agreeing := slices.DeleteFunc(slices.Clone(readings), func(g fileInGit) bool { return !g.agreesWith(news) })
	if len(agreeing) > 0 {
		p.inGit = agreeing[0]
	}
	// A pause must wait for no hub.
	if len(agreeing) > 0 && p.run.running && p.run.origin.Content == news.Origin.Content && news.Origin.Paused {
		if err := p.pause(ctx); err != nil {
			return state, err
		}
	}
	if len(agreeing) < len(readings) {
		p.Status.Note, p.Status.WaitingSince = "its file has changed again, or cannot be read", state.Status.WaitingSince
		if len(agreeing) > 0 {
			p.Status.Note = untold
		}
		// Once the newest commit has been told, its news is here already, or an audit brings it.
		p.Settled = len(agreeing) == 0 && !slices.ContainsFunc(readings, func(g fileInGit) bool { return !g.Told || !g.Present })
		return p.FileState, nil
	}
	if p.record, err = f.readFileRecord(ctx, news.Name, p.silent); err != nil {
		return state, err
	}
	followed := len(f.Hubs.readersOf(p.record.Repo)) > 0
	if followed && p.record.Repo != news.Repo && (!p.record.Removed || news.Removed) {
		// If the owner's rollout is under way, its next audit brings this workflow back.
		p.Status.Note, p.Status.Invalid = "repository "+p.record.Repo+" has a rollout of this name; rename it", true
		p.Settled = true
		return p.FileState, nil
	}
	gitrollout.Take(&p.record.FileRecord, news)
	if err := p.record.save(ctx, f.Hubs); err != nil {
		return state, err
	}
	if err := p.act(ctx); err != nil {
		return state, err
	}
	if p.Status.Note = contract.Clip(p.Status.Note); p.record.Stage == wire.FileWaiting && news.Origin.Content != "" {
		p.Status.WaitingSince = cmp.Or(state.Status.WaitingSince, time.Now().UTC())
	}
	if err := p.report(ctx); err != nil {
		return state, err
	}
	p.record.Settled = p.Settled
	return p.FileState, p.record.save(ctx, f.Hubs)
}

var askFile = newQuestion("file", answerTime, (*Environment).readFile)

// fileInGit is a rollout's file in the newest commit that one hub has fetched.
type fileInGit struct {
	Commit  string                  `json:"commit"`
	Present bool                    `json:"present,omitempty"`
	Origin  wire.Origin             `json:"origin,omitzero"`
	Request contract.RolloutRequest `json:"request,omitzero"`
	Object  contract.ObjectRef      `json:"object,omitzero"`
	// Told is true if that is not what the news says, and every workflow has been told of the commit.
	Told bool `json:"told,omitempty"`
	// Author and Subject are those of the commit with the news.
	Author      string `json:"author,omitempty"`
	Subject     string `json:"subject,omitempty"`
	MaxEnforced int    `json:"maxEnforced,omitempty"`
}

func (g fileInGit) agreesWith(news wire.FileNews) bool {
	return g.Origin == news.Origin && g.Present != news.Removed
}

func (e *Environment) readFile(ctx context.Context, news wire.FileNews) (found fileInGit, _ error) {
	repo, err := e.repo(news.Repo)
	if err != nil {
		return found, err
	}
	if found.Commit, err = e.pinnedHead(ctx, news.Repo, true); err != nil {
		return found, err
	}
	head, err := repo.Fleet(ctx, found.Commit)
	if err != nil {
		return found, err
	}
	if file := head.Rollout(news.Name); file != nil {
		found.Present, found.Origin, found.Request, found.Object = true, gitrollout.OriginOf(file), file.Request, file.Object
	}
	author, subject := repo.Authorship(news.Commit)
	found.Author, found.Subject, found.MaxEnforced = contract.Clip(author), contract.Clip(subject), e.MaxEnforced
	if !found.agreesWith(news) {
		found.Told, err = e.allTold(ctx, news.Repo, found.Commit)
	}
	return found, err
}

// read returns the file as each hub has it that reads its repository, and answers.
func (p *filePass) read(ctx context.Context) (readings []fileInGit, err error) {
	readers := p.Hubs.readersOf(p.News.Repo)
	if len(readers) == 0 {
		return nil, fmt.Errorf("this worker follows no repository named %q; start it with that --name", p.News.Repo)
	}
	replies, err := answered(askFile.AskEach(ctx, p.Hubs, readers, p.News), p.silent)
	for _, reply := range replies {
		readings = append(readings, reply.Answer)
	}
	// Git can be read while the hub is down.
	for _, hub := range readers {
		if local := p.Hubs.Local(hub); err == nil && len(readings) == 0 && local != nil {
			readings = make([]fileInGit, 1)
			readings[0], err = local.readFile(ctx, p.News)
		}
	}
	if err != nil {
		return nil, err
	} else if len(readings) == 0 {
		return nil, p.silent.first()
	}
	p.run, err = p.latestRollout(ctx, p.News.Name)
	return readings, err
}

// owns reports whether the latest run is that of the file's content, though it may have been started by hand.
func (p *filePass) owns() bool { return p.run.id != "" && p.run.origin.Content == p.record.Content }

// superseded reports whether a run of the file's earlier content is still under way.
func (p *filePass) superseded() bool {
	return p.run.running && !p.owns() && slices.Contains(p.record.Past, p.run.origin.Content)
}

func (p *filePass) act(ctx context.Context) error {
	if err := p.recognise(ctx); err != nil {
		return err
	}
	stage, valid := p.record.Stage, p.News.Origin.Content != ""
	switch {
	case stage == wire.FileWaiting && valid:
		return p.startIfDue(ctx)
	case p.superseded() || p.run.running && p.owns() && p.News.Removed:
		return p.pause(ctx)
	case p.run.running && p.owns() && valid:
		return p.passOn(ctx)
	default:
		return nil
	}
}

// passOn steers the rollout. What would let more sites begin waits for the rest of its commit.
func (p *filePass) passOn(ctx context.Context) error {
	from, to := p.run.origin, p.News.Origin
	why := gitrollout.TooWide(p.inGit.Request, cmp.Or(p.run.Total, contract.MaxRolloutSites), p.inGit.MaxEnforced)
	if why != "" && to.Concurrency > from.Concurrency {
		to.Concurrency, p.Status.Note = from.Concurrency, "maxConcurrency is not raised: "+why
	}
	if from.Paused && !to.Paused || to.ApprovedBy != from.ApprovedBy {
		why, err := p.obstacle(ctx, false)
		if err != nil {
			return err
		}
		if p.deferred = why != ""; p.deferred {
			to.Paused, to.ApprovedBy, p.Status.Note = from.Paused, from.ApprovedBy, why
		}
	}
	return p.steer(ctx, to)
}

// recognise settles whether the content has been started: by hand, or by an attempt that was cut off.
func (p *filePass) recognise(ctx context.Context) error {
	record := p.record
	switch {
	case record.Content == "" || record.Stage == wire.FileStarted:
	case p.owns() && (p.run.Phase != contract.RolloutRefused || record.Stage == wire.FileStarting && p.run.id != record.AfterRun):
		record.Stage, record.Note = wire.FileStarted, ""
	case record.Stage == wire.FileStarting:
		checkpoint, err := p.latestCheckpoint(ctx, p.News.Name, p.silent)
		if record.Stage = wire.FileWaiting; checkpoint.ID != record.Replaces {
			record.Stage = wire.FileStarted
		}
		return err
	}
	return nil
}

// cause returns who made the commit with the news, and a reason that names it.
func (p *filePass) cause() (by, reason string) {
	author, subject := p.inGit.Author, p.inGit.Subject
	// A token's owner is known by address, and must be recognised as the starter.
	if _, address, _ := strings.Cut(strings.TrimSuffix(author, ">"), "<"); address != "" {
		author = address
	}
	return contract.Clip(author), contract.Clip(fmt.Sprintf("commit %.10s: %s", p.News.Commit, subject))
}

func (p *filePass) pause(ctx context.Context) error {
	paused := p.run.origin
	paused.Paused = true
	return p.steer(ctx, paused)
}

func (p *filePass) steer(ctx context.Context, to wire.Origin) error {
	if to == p.run.origin {
		return nil
	}
	steer := wire.Steer{Origin: to}
	steer.By, steer.Reason = p.cause()
	p.run.origin = to
	return p.signalIfRunning(ctx, contract.RolloutWorkflowID(p.News.Name), wire.SignalSteer, steer)
}

func (p *filePass) startIfDue(ctx context.Context) (err error) {
	request, id := p.inGit.Request, contract.RolloutWorkflowID(p.News.Name)
	by, reason := p.cause()
	switch {
	// Failed is where a rollout rests once every site has had its turn.
	case p.superseded() && p.run.Phase != contract.RolloutFailed && wire.StepsIn(request, p.run.origin.Content) > 0:
		p.Status.Note = "waiting for the earlier steps of its plan"
		earlier := p.run.origin
		earlier.Paused = p.News.Origin.Paused
		return p.steer(ctx, earlier)
	case p.superseded() && p.run.Phase != contract.RolloutAborting:
		p.Status.Note = "waiting for the rollout of its earlier content to withdraw"
		abort := contract.RolloutCommand{By: by, Reason: "its file was changed by " + reason}
		return p.signalIfRunning(ctx, id, contract.CommandAbort, abort)
	case p.run.running:
		p.Status.Note = "waiting for the end of another rollout of its name"
		return nil
	}
	if p.Status.Note, err = p.obstacle(ctx, true); err != nil || p.Status.Note != "" {
		return err
	}
	last, err := p.latestCheckpoint(ctx, p.News.Name, p.silent)
	if err != nil {
		return err
	}
	// Written first, this keeps a database that is lost right after the start from bringing a second one.
	p.record.Stage, p.record.Replaces, p.record.AfterRun = wire.FileStarting, last.ID, p.run.id
	if err := p.record.save(ctx, p.Hubs); err != nil {
		return err
	}
	request.By, request.Reason = by, cmp.Or(request.Reason, reason)
	_, err = p.Temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: id, TaskQueue: p.acrossHubs().TaskQueue(), WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo: map[string]any{wire.MemoOrigin: p.News.Origin}, Priority: pace.Ahead,
	}, contract.WorkflowRollout, contract.RolloutInput{Request: request, Late: p.silent.names()})
	if err != nil {
		return err
	}
	p.Log.Info("started a rollout from Git", zap.String("rollout", request.Name), zap.String("commit", p.inGit.Commit))
	p.record.Stage = wire.FileStarted
	// So that `sync --wait` can tell of a refusal.
	chosen := func(s contract.RolloutStatus) bool { return s.Phase != contract.RolloutPlanning }
	patience, cancel := context.WithTimeout(ctx, headStart)
	defer cancel()
	_, _ = askUntil(patience, p.Environment, id, chosen)
	p.run, err = p.latestRollout(ctx, request.Name)
	return err
}

// report tells the commits how the rollout stands, and decides whether there is more to come.
func (p *filePass) report(ctx context.Context) error {
	status, waiting := p.run.RolloutStatus, !p.Status.WaitingSince.IsZero()
	switch started := p.record.Stage == wire.FileStarted; {
	case started && p.owns() && p.run.running:
		p.Phase = p.run.Phase
	case started && p.owns():
		if status.Phase == contract.RolloutRefused {
			p.Status.Note, p.Status.Invalid = contract.Clip("it was refused: "+status.Message+"; to try again, rename it"), true
		}
	case started:
		checkpoint, err := p.latestCheckpoint(ctx, p.News.Name, p.silent)
		if err != nil {
			return err
		}
		const lost = "Temporal no longer has it, and it is not started again; to run it anew, rename it"
		status = contract.RolloutStatus{Phase: contract.RolloutAborted, Message: lost}
		if p.Status.Note = lost; checkpoint.Ending != "" && p.run.id == "" {
			status = contract.RolloutStatus{Phase: checkpoint.Ending, Message: checkpoint.Why}
			status.Total, status.Succeeded = len(checkpoint.Board.Marks), checkpoint.Board.Marks.Count().Succeeded
			p.Status.Note = fmt.Sprintf("it has ended as %s, and is not started again", checkpoint.Ending)
		}
	case waiting:
		status = contract.RolloutStatus{Phase: contract.RolloutBlocked, Message: "not started yet; `ztpflow rollout get` says why"}
	case p.record.Stage == wire.FileWaiting:
		status = contract.RolloutStatus{Phase: contract.RolloutAborted, Message: "its file was removed or broken before it started"}
	default:
		// Only a commit that was told of a wait needs to hear that nothing comes of it.
		if p.Status.Note, p.Settled = p.record.Note, true; p.Shown == "" {
			return nil
		}
		status = contract.RolloutStatus{Phase: contract.RolloutRefused, Message: p.record.Note}
	}
	if p.Settled = !waiting && p.Phase == ""; p.deferred {
		p.Phase = ""
	}
	result := wire.CommitStatus{Repo: p.News.Repo, Rollout: p.News.Name}
	result.State, result.Description = gitrollout.Result(status)
	shown := render.Digest(append([]string{result.Description}, p.record.Commits...)...)
	if shown == p.Shown || p.record.Settled {
		return nil
	}
	for _, commit := range p.record.Commits {
		result.Commit, result.Superseded = commit, commit != p.inGit.Commit
		if err := p.Post(ctx, result); err != nil {
			// A host that is down must hold up nothing else. With no phase to wait on, the workflow comes back soon.
			p.Log.Warn("cannot set the commit's status", zap.String("rollout", p.News.Name), zap.Error(err))
			p.Phase, p.Settled = "", false
			return nil
		}
	}
	p.Shown = shown
	return nil
}
