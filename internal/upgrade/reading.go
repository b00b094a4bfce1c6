package upgrade

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// maxReading bounds a Reading in JSON, since a workflow's history holds it.
const maxReading = 64 << 10

// Read answers the part of a query that a snapshot can. Seal the reading when it is whole.
func Read(s Snapshot, q wire.Query) wire.Reading {
	cv, target := s.ClusterVersion, q.Target
	if target == "" {
		target = FirstTarget(cv, q.Request)
	}
	return wire.Reading{
		Report: Report(s, q.Request, target),
		Latest: cv.latest().Version, Completed: cv.latest().State == "Completed", Updates: len(cv.Status.History),
		Blamed: cv.names("Failing"), HeldPools: s.pools(Pool.Held),
	}
}

// Unreadable is the reading of a cluster that did not answer: neither failure nor progress.
func Unreadable(err error) wire.Reading {
	return wire.Reading{Unreachable: clip(err.Error()), Fingerprint: wire.Fingerprint{Stage: "unreachable"}}
}

// Seal returns the reading with its fingerprint.
func Seal(r wire.Reading) wire.Reading {
	whole, err := json.Marshal(r)
	if err != nil {
		return Unreadable(err)
	}
	if len(whole) > maxReading {
		return Unreadable(fmt.Errorf("its %d operators and %d pools say more than the limit of %d KiB",
			len(r.Report.Operators), len(r.Report.Pools), maxReading>>10))
	}
	r.Fingerprint = wire.Fingerprint{Stage: digest(stageOf(r)), Wording: digest(whole)}
	return r
}

func stageOf(r wire.Reading) []byte {
	report := r.Report
	stage := fmt.Append(nil, report.UpgradeVerdict, r.Latest, r.Completed, r.Updates, r.Blamed, r.HeldPools)
	stage = fmt.Appendf(stage, " %t%s", r.Subscription.Done, r.Subscription.Stage)
	if !r.Started() {
		stage = fmt.Appendf(stage, "%.80s", report.Explanation) // Its end can hold a time or a count of retries.
	}
	if l := r.Lifecycle; l.State != "" {
		l.Message = fmt.Sprintf("%.80s", l.Message)
		stage = fmt.Append(stage, l, r.Unjudged, report.NonCompliant, report.RollbackUntil)
	}
	if p := r.PreCache; p.State != "" {
		stage = fmt.Append(stage, p.State, p.Present, p.Milestone)
	}
	for _, o := range report.Operators {
		stage = fmt.Append(stage, o.Name, o.Role, o.Version)
	}
	for _, p := range report.Pools {
		stage = fmt.Append(stage, p.Name, p.Updated, p.Paused, p.Degraded)
	}
	for _, f := range report.Findings {
		stage = fmt.Append(stage, f.Check, f.Warning)
	}
	for _, gate := range r.ClosedGates {
		stage = fmt.Append(stage, gate.Name)
	}
	return stage
}

func digest(data []byte) string { return fmt.Sprintf("%.8x", sha256.Sum256(data)) }
