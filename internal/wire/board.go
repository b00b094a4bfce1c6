package wire

import (
	"cmp"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// Marks has a byte for each site of a roster, so that 20,000 results fit in one payload.
type Marks []byte

// A failed, stalled or skipped site's mark is that of its result plus the index of its cause.
const (
	markPending = iota
	// markDeferred is a pending site that was busy when it was last asked.
	markDeferred
	markRunning
	markSucceeded
	markFailed
	markStalled = markFailed + maxCauses
	markSkipped = markStalled + maxCauses

	maxCauses = 60
	maxText   = 300
)

// Result returns how a site stands.
func (m Marks) Result(site int) contract.SiteResult {
	switch mark := m[site]; {
	case mark >= markSkipped:
		return contract.SiteSkipped
	case mark >= markStalled:
		return contract.SiteStalled
	case mark >= markFailed:
		return contract.SiteFailed
	case mark == markSucceeded:
		return contract.SiteSucceeded
	case mark == markRunning:
		return contract.SiteRunning
	default:
		return contract.SitePending
	}
}

// Board is how every site of a rollout stands, and why.
type Board struct {
	Marks  Marks                   `json:"marks"`
	Causes []contract.RolloutCause `json:"causes,omitempty"`
	Steps  Steps                   `json:"steps,omitempty"`
}

// Steps has, for each site of a roster, the step of the course that it has come to. It is empty while all are at the first.
type Steps []byte

// Of returns a site's step.
func (s Steps) Of(site int) int {
	if len(s) == 0 {
		return 0
	}
	return int(s[site])
}

// MoveTo makes a site pending for a later step.
func (b *Board) MoveTo(site, step int) {
	if len(b.Steps) == 0 {
		b.Steps = make(Steps, len(b.Marks))
	}
	b.Steps[site] = byte(step)
	b.set(site, markPending)
}

// Grow adds pending sites, up to that many.
func (b *Board) Grow(sites int) {
	if b.Marks = append(b.Marks, make(Marks, sites-len(b.Marks))...); len(b.Steps) > 0 {
		b.Steps = append(b.Steps, make(Steps, sites-len(b.Steps))...)
	}
}

// Start marks a site as running.
func (b *Board) Start(site int) { b.set(site, markRunning) }

// Record takes a site's report.
func (b *Board) Record(site int, name string, report contract.OperationReport) {
	b.set(site, markDeferred)
	switch report.Result {
	case contract.SitePending:
	case contract.SiteRunning:
		b.set(site, markRunning)
	case contract.SiteSucceeded:
		b.set(site, markSucceeded)
	case contract.SiteStalled:
		b.setWithCause(site, markStalled, name, report)
	case contract.SiteSkipped:
		b.setWithCause(site, markSkipped, name, report)
	default:
		b.setWithCause(site, markFailed, name, report)
	}
}

// setWithCause makes the first site that ends with a cause its example, since a stalled one may recover.
func (b *Board) setWithCause(site int, result byte, name string, report contract.OperationReport) {
	i := b.cause(name, report)
	if cause := &b.Causes[i]; cause.Example == name || result != markStalled && !slices.Contains(b.Marks, result+i) {
		cause.Example, cause.Message = name, short(report.Message)
	}
	b.set(site, result+i)
}

// RenewExamples replaces each example that no longer has its cause with a stalled site that does. It returns
// the positions of those in active. The cause has no message until that site reports again.
func (b *Board) RenewExamples(active []ActiveSite) (renewed []int) {
	for i := range b.Causes {
		cause, stalled, holds := &b.Causes[i], []int{}, false
		for j, site := range active {
			if int(b.Marks[site.Site]) == markStalled+i {
				stalled, holds = append(stalled, j), holds || site.Name == cause.Example
			}
		}
		if !holds && cause.Sites > 0 && len(stalled) == cause.Sites {
			cause.Example, cause.Message, renewed = active[stalled[0]].Name, "", append(renewed, stalled[0])
		}
	}
	return renewed
}

func (b *Board) set(site int, mark byte) {
	if cause := b.causeOf(site); cause != nil {
		cause.Sites--
	}
	b.Marks[site] = mark
	if cause := b.causeOf(site); cause != nil {
		cause.Sites++
	}
}

func (b *Board) causeOf(site int) *contract.RolloutCause {
	if b.Marks[site] < markFailed {
		return nil
	}
	return &b.Causes[(b.Marks[site]-markFailed)%maxCauses]
}

// Cause returns why a site failed, stalled or was skipped, or "".
func (b *Board) Cause(site int) string {
	if cause := b.causeOf(site); cause != nil {
		return cause.Cause
	}
	return ""
}

// cause returns the index of a report's cause. The last index takes all for which there is no room.
func (b *Board) cause(name string, report contract.OperationReport) byte {
	entry := contract.RolloutCause{Cause: short(report.Cause), Message: short(report.Message), Example: name}
	if i := slices.IndexFunc(b.Causes, func(c contract.RolloutCause) bool { return c.Sites > 0 && c.Cause == entry.Cause }); i >= 0 {
		return byte(i)
	}
	i := slices.IndexFunc(b.Causes, func(c contract.RolloutCause) bool { return c.Sites == 0 })
	if i < 0 && len(b.Causes) == maxCauses {
		return maxCauses - 1
	} else if i < 0 {
		i, b.Causes = len(b.Causes), append(b.Causes, entry)
	}
	if i == maxCauses-1 {
		entry.Cause = "had other causes"
	}
	b.Causes[i] = entry
	return byte(i)
}

func short(text string) string { return contract.ClipTo(text, maxText) }

// RetryFailed makes the failed and the skipped sites pending again.
func (b *Board) RetryFailed() { b.requeue(contract.SiteFailed, contract.SiteSkipped) }

// StartOver makes every site pending that is not under way.
func (b *Board) StartOver() {
	b.requeue(contract.SitePending, contract.SiteSucceeded, contract.SiteFailed, contract.SiteSkipped)
}

func (b *Board) requeue(results ...contract.SiteResult) {
	for site := range b.Marks {
		if slices.Contains(results, b.Marks.Result(site)) {
			b.set(site, markPending)
		}
	}
}

// AskDeferredAgain lets the sites that were busy be picked again.
func (b *Board) AskDeferredAgain() {
	for site, mark := range b.Marks {
		if mark == markDeferred {
			b.Marks[site] = markPending
		}
	}
}

// Tally counts sites by result. Deferred ones are among the pending.
type Tally struct{ Pending, Deferred, Running, Stalled, Succeeded, Failed, Skipped int }

// Bad counts the sites that a failure budget is spent on.
func (t Tally) Bad() int { return t.Failed + t.Stalled }

// Count counts the sites.
func (m Marks) Count() (t Tally) {
	var counts [256]int
	for _, mark := range m {
		counts[mark]++
	}
	t = Tally{Deferred: counts[markDeferred], Running: counts[markRunning], Succeeded: counts[markSucceeded]}
	t.Pending = counts[markPending] + t.Deferred
	for cause := range maxCauses {
		t.Failed += counts[markFailed+cause]
		t.Stalled += counts[markStalled+cause]
		t.Skipped += counts[markSkipped+cause]
	}
	return t
}

// Largest returns the causes that most sites have.
func (b *Board) Largest() []contract.RolloutCause {
	causes := slices.DeleteFunc(slices.Clone(b.Causes), func(c contract.RolloutCause) bool { return c.Sites == 0 })
	slices.SortStableFunc(causes, func(a, b contract.RolloutCause) int { return cmp.Compare(b.Sites, a.Sites) })
	return contract.Listed(causes)
}

// Finished reports whether a site has a result that only retry-failed changes.
func (m Marks) Finished(site int) bool {
	result := m.Result(site)
	return result == contract.SiteSucceeded || result == contract.SiteFailed || result == contract.SiteSkipped
}

// CatchUp takes the finished sites of a later board of the same rollout, except those to skip.
func (b *Board) CatchUp(later Board, skip map[int]bool) {
	// A hub may have joined since.
	for site, mark := range later.Marks[:min(len(later.Marks), len(b.Marks))] {
		if step := later.Steps.Of(site); !skip[site] && step > b.Steps.Of(site) && later.Marks.Finished(site) {
			b.MoveTo(site, step)
		}
		switch cause := (int(mark) - markFailed) % maxCauses; {
		case skip[site]:
		case mark == markSucceeded:
			b.set(site, markSucceeded)
		case later.Marks.Finished(site) && cause < len(later.Causes):
			c := later.Causes[cause]
			b.Record(site, c.Example, contract.OperationReport{Result: later.Marks.Result(site), Cause: c.Cause, Message: c.Message})
		}
	}
}

// Deferred reports whether a pending site was busy when it was last asked.
func (m Marks) Deferred(site int) bool { return m[site] == markDeferred }
