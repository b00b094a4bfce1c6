package kustomize

import (
	"fmt"
	"sync"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/memo"
	"github.com/ztpflow/ztpflow/internal/render"
)

// The limits on builds. Time is processor time, so a busy machine gives the same result as an idle one.
const (
	// MaxTime bounds one build, and the slow builds for one file of a commit together.
	MaxTime = 30 * time.Second
	// MaxMemory bounds the process of one build, in bytes.
	MaxMemory = 1 << 30
	// freeTime is the part of each build that no budget counts, so that no fleet is too large.
	freeTime = 2 * time.Second
	// filesPerBudget is how many files of one commit may use up their MaxTime.
	filesPerBudget = 10
	// overrunLife is how long a build that passed a limit is not tried again. A slow machine may have been at fault.
	overrunLife = time.Hour
	maxOverruns = 1000
)

// Limits stand in for MaxTime, freeTime and MaxMemory.
type Limits struct {
	Time, Free time.Duration
	Memory     int
}

// overrun is a limit that a build has passed.
type overrun struct {
	contract.Problem
	at time.Time
}

// overruns are kept by Build.Key, which makes them true of any commit.
var overruns = memo.New[string, overrun](maxOverruns)

// Budget is what the builds of one commit have spent. It keeps a bad patch that many objects share
// from costing its time once for each of them. The zero value is ready, and safe for concurrent use.
type Budget struct {
	// Limits are the usual ones unless set.
	Limits Limits

	mu    sync.Mutex
	total time.Duration
	spent map[string]time.Duration
	// charged holds the keys of the slow builds, since a unit is rendered again with each retry.
	charged map[string]bool
	// closed says why nothing more is built for a file, and first names the first such file.
	closed map[string]contract.Problem
	first  string
	failed bool
}

// Provisional reports whether a build has failed in a way that a later try may not.
func (b *Budget) Provisional() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failed
}

func (b *Budget) limit() Limits {
	if b.Limits == (Limits{}) {
		return Limits{MaxTime, freeTime, MaxMemory}
	}
	return b.Limits
}

// admit returns why a build must not run, or nil.
func (b *Budget) admit(build render.Build) error {
	if known, ok := overruns.Get(build.Key); ok && time.Since(known.at) < overrunLife {
		return b.close(build.File, known.Problem)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	p, closed := b.closed[build.File]
	if !closed && b.total < filesPerBudget*b.limit().Time {
		return nil
	}
	if !closed {
		p.Cause, p.Fix = "kustomize was not run, since too many builds of this commit are too costly", "correct "+b.first+" first"
	}
	b.failed, p.Provisional = true, true
	return &Error{p}
}

// charge counts a build that has ended by itself, once.
func (b *Budget) charge(build render.Build, took time.Duration) {
	limit := b.limit()
	if took <= limit.Free {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.charged[build.Key] {
		return
	}
	b.spend(build.File, took-limit.Free)
	if b.charged[build.Key] = true; b.spent[build.File] >= limit.Time {
		b.closed[build.File] = tooSlow(limit)
	}
}

func (b *Budget) spend(file string, took time.Duration) {
	if b.spent == nil {
		b.spent, b.closed, b.first = map[string]time.Duration{}, map[string]contract.Problem{}, file
		b.charged = map[string]bool{}
	}
	if b.spent[file], b.total = b.spent[file]+took, b.total+took; b.spent[file] > b.spent[b.first] {
		b.first = file
	}
}

// recordOverrun records that a build has passed a limit, and returns that as its error.
func (b *Budget) recordOverrun(build render.Build, p contract.Problem) error {
	overruns.Put(build.Key, overrun{p, time.Now()}, 1)
	return b.close(build.File, p)
}

// close ends the builds for a file, and returns why.
func (b *Budget) close(file string, p contract.Problem) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failed, p.Provisional = true, true
	b.spend(file, max(0, b.limit().Time-b.spent[file]))
	b.closed[file] = p
	return &Error{p}
}

func tooSlow(limit Limits) contract.Problem {
	return contract.Problem{
		Cause: fmt.Sprintf("kustomize needs more than the limit of %s of processor time", limit.Time),
		Fix:   slowFix,
	}
}

const (
	slowFix   = "split the folder, or move each patch to the folder of the objects that it is for"
	growthFix = "look for a patch or a replacement that copies an object into itself, or split the folder"
)

func tooMuchMemory(limit Limits) contract.Problem {
	cause := fmt.Sprintf("kustomize needs more than the limit of %d MiB of memory", limit.Memory>>20)
	return contract.Problem{Cause: cause, Fix: growthFix}
}

func tooLarge() contract.Problem {
	return contract.Problem{Cause: fmt.Sprintf("what kustomize builds is larger than the limit of %d MiB", maxOutput>>20), Fix: growthFix}
}
