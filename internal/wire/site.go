package wire

import (
	"fmt"
	"slices"
	"time"

	"github.com/blang/semver/v4"

	"github.com/ztpflow/ztpflow/contract"
)

// SiteState is what one run of a site's workflow hands to the next.
type SiteState struct {
	UnitState
	Site Site `json:"site,omitzero"`
}

// Site is the part of the state that only a site has.
type Site struct {
	Milestones Milestones `json:"milestones,omitzero"`
	// Policies is how far a walk through the site's policies has come, and is nil if none has begun.
	Policies *PolicyStep `json:"policies,omitempty"`
	// Removal is how far the removal of a node has come.
	Removal TeardownStep `json:"removal,omitzero"`

	// Operation is the site's one slot.
	Operation *Operation `json:"operation,omitempty"`
	// Move is the latest, which may have ended.
	Move *contract.Move `json:"move,omitempty"`
	// Upgrades counts those that the site has accepted.
	Upgrades int   `json:"upgrades,omitempty"`
	Soak     *Soak `json:"soak,omitempty"`
	// Unfinished is the version of an update that an upgrade left the cluster in, until the cluster has reached it.
	Unfinished string `json:"unfinished,omitempty"`
	// Reports has the last report on each recent operation, and Outbox those not yet sent.
	Reports []contract.OperationReport `json:"reports,omitempty"`
	Outbox  []PendingReport            `json:"outbox,omitempty"`
}

// Milestones are what a site has been seen to reach. None is taken back within an incarnation.
type Milestones struct {
	Installed  bool `json:"installed,omitempty"`
	Imported   bool `json:"imported,omitempty"`
	Configured bool `json:"configured,omitempty"`
}

// See notes what the verdict on the install shows.
func (s *Site) See(install Install) {
	s.SeeVersion(install.Version)
	m := &s.Milestones
	m.Installed = m.Installed || install.Installed()
	m.Imported = m.Imported || install.Stage == StageAvailable || install.Configured
	// A site that was configured before its walk began has nothing of ours to withdraw.
	m.Configured = m.Configured || install.Configured && install.Stage != StageAbsent && s.Policies == nil
}

// SeeVersion notes a version that the cluster has completed. Somebody may have taken it past the unfinished one.
func (s *Site) SeeVersion(version string) {
	reached, err := semver.Parse(version)
	if wanted, _ := semver.Parse(s.Unfinished); err == nil && reached.GTE(wanted) {
		s.Unfinished = ""
	}
}

// Operation is an upgrade, a move, or a rollout's work on the site. One at a time changes a site.
type Operation struct {
	Step OperationStep `json:"step"`
	// Rollout is nil for an upgrade or a move by itself.
	Rollout   *contract.Operation      `json:"rollout,omitempty"`
	Upgrade   *contract.UpgradeRequest `json:"upgrade,omitempty"`
	UpgradeID string                   `json:"upgradeID,omitempty"`
	Began     time.Time                `json:"began,omitzero"`
	// InspectAt is when to look next at a rollout's upgrade.
	InspectAt time.Time `json:"inspectAt,omitzero"`
	// Noted is the last policy whose enforcement is in the site's history.
	Noted string `json:"noted,omitempty"`
	// Frozen is true once a freeze has held up a rollout's upgrade. The site then gets another turn if its time runs out.
	Frozen bool `json:"frozen,omitempty"`
	// Waiting is what a move's step waits for, and Stop why the move was called off.
	Waiting string `json:"waiting,omitempty"`
	Stop    string `json:"stop,omitempty"`
	// Failure is any end but success. It is reported once nothing is enforced any more.
	Failure *contract.OperationReport `json:"failure,omitempty"`
}

// OperationStep is how far an operation has come.
type OperationStep string

// The steps of a rollout's operation, in order. An upgrade by itself has only start-upgrade and await-upgrade.
const (
	StepMove            OperationStep = "move"
	StepMarkCluster     OperationStep = "mark-cluster"
	StepRequestUpgrade  OperationStep = "request-upgrade"
	StepStartUpgrade    OperationStep = "start-upgrade"
	StepAwaitUpgrade    OperationStep = "await-upgrade"
	StepJudgeUpgrade    OperationStep = "judge-upgrade"
	StepEnforcePolicies OperationStep = "enforce-policies"
	StepFinish          OperationStep = "finish"
)

// Advance moves a rollout's operation past its marks or its upgrade, to the next step that the rollout asks for.
func (o *Operation) Advance() {
	switch {
	case o.Step == StepMarkCluster && o.Rollout.Upgrade != nil:
		o.Step = StepRequestUpgrade
	case o.Step != StepEnforcePolicies && len(o.Rollout.Policies) > 0:
		o.Step = StepEnforcePolicies
	default:
		o.Step = StepFinish
	}
}

// Upgrading reports whether an upgrade holds the site. The slot may be empty.
func (o *Operation) Upgrading() bool {
	return o != nil && (o.Step == StepStartUpgrade || o.Step == StepAwaitUpgrade)
}

// Moving reports whether a move holds the site. The slot may be empty.
func (o *Operation) Moving() bool { return o != nil && o.Step == StepMove }

// AcceptUpgrade gives the operation in the slot an upgrade to start.
func (s *Site) AcceptUpgrade(request contract.UpgradeRequest, now time.Time) {
	s.Upgrades++
	op := s.Operation
	op.Step, op.Upgrade, op.InspectAt = StepStartUpgrade, &request, now.Add(time.Second)
	op.UpgradeID = fmt.Sprintf("%s-%d", now.UTC().Format("20060102T150405Z"), s.Upgrades)
}

// EndUpgrade notes that the named upgrade no longer holds the site, and reports whether it did.
func (s *Site) EndUpgrade(id string, now time.Time) bool {
	op := s.Operation
	if !op.Upgrading() || op.UpgradeID != id {
		return false
	}
	if op.Step, op.InspectAt = StepJudgeUpgrade, now; op.Rollout == nil {
		s.Operation = nil
	}
	return true
}

// keptReports is how many operations a site can answer for when a rollout asks again.
const keptReports = 8

// KeepReport makes a report the last on its operation.
func (s *Site) KeepReport(report contract.OperationReport) {
	s.Reports = slices.DeleteFunc(s.Reports, func(r contract.OperationReport) bool { return r.ID == report.ID })
	s.Reports = append(s.Reports[max(0, len(s.Reports)+1-keptReports):], report)
}

// LastReport is nil for an operation that the site has not reported on.
func (s *Site) LastReport(id string) *contract.OperationReport {
	if i := slices.IndexFunc(s.Reports, func(r contract.OperationReport) bool { return r.ID == id }); i >= 0 {
		return &s.Reports[i]
	}
	return nil
}

// PendingReport is a report that has yet to be sent to its rollout.
type PendingReport struct {
	Rollout string                   `json:"rollout"`
	Report  contract.OperationReport `json:"report"`
}

// Inheritance is what a run of an earlier generation knew when it was ended.
type Inheritance struct {
	State SiteState `json:"state"`
	// Signals are those that it had not taken.
	Signals []Signal `json:"signals,omitempty"`
}

// Signal is a signal as it was sent.
type Signal struct {
	Name    string `json:"name"`
	Payload []byte `json:"payload,omitempty"`
}

// Predecessor names a run of an earlier generation.
type Predecessor struct {
	Unit contract.UnitID `json:"unit"`
	Run  string          `json:"run"`
}

// RequestToRemove is the Request of a remove-node.
func RequestToRemove(worker Node) Request {
	return Request{Target: worker.UID, Names: []string{worker.Name}}
}

// Node returns the worker of a remove-node.
func (r Request) Node() Node { return Node{Name: r.Names[0], UID: r.Target, Worker: true} }

// EndRemoval calls for an apply, which deletes what the node's host needed in order to go.
func (s *SiteState) EndRemoval() {
	s.Site.Removal = TeardownStep{}
	delete(s.Desired.Requests, contract.CommandRemoveNode)
	delete(s.Desired.Requests, contract.CommandForce)
	s.Desired.Applies++
}
