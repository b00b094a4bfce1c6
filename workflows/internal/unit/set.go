package unit

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const jobPropagate = "propagate"

// Set is the life of one PolicyGenTemplate or PolicyGenerator, or of the plain objects under one folder.
// It puts them on the hub, and follows their policies to the clusters. It enforces none.
func Set(ctx workflow.Context, carried *wire.UnitState) (err error) {
	s, state := &set{}, cmp.Or(carried, &wire.UnitState{})
	if s.Unit, err = Start(ctx, state, carried != nil, s); err != nil {
		return err
	}
	if err := s.TakeOver(ctx, nil); err != nil {
		return err
	}
	return Live(ctx, s.Unit, Jobs{
		JobAwaitGit:          {s.AwaitGit},
		JobReadLedger:        {s.ReadLedger},
		JobAwaitAdoption:     {s.AwaitAdoption},
		JobAdopt:             {s.Adopt},
		JobConverge:          {s.renderAndApply},
		JobLook:              {s.Look},
		jobPropagate:         {s.AwaitDefinition, s.AwaitPrerequisites, s.awaitPropagation, s.rest},
		JobHold:              {s.ShowRemoval, s.AwaitConfirmation},
		JobTearDown:          {s.WriteTombstone, s.AwaitWrite, s.Detach, s.Delete},
		JobStayDeprovisioned: {s.StayDeprovisioned},
		JobReprovision:       {s.ClearTombstone},
	}, state)
}

type set struct{ *Unit }

func (s *set) Next() string                  { return cmp.Or(Next(&s.Desired, &s.Observed, s.Now()), jobPropagate) }
func (s *set) Due() time.Time                { return time.Time{} }
func (s *set) Looked(wire.Look)              {}
func (s *set) Enrolled(wire.Enrolment, bool) {}
func (s *set) Describe(*contract.Status)     {}
func (s *set) Mark(*wire.Bookmark)           {}

func (s *set) renderAndApply(ctx workflow.Context) error { return s.Apply(ctx, wire.Milestones{}) }

func (s *set) awaitPropagation(ctx workflow.Context) error {
	look := s.Observed.Look
	if s.Shown.Compliance = look.Propagation.Compliance; look.Propagation.Waiting == "" {
		return nil
	}
	wait := Waiting{Phase: contract.Propagating, For: "propagation", Timeout: look.Deadlines.Policy}
	s.EnterWait(wait, contract.ReasonPropagating, "detail", look.Propagation.Waiting)
	return s.Park(ctx)
}

func (s *set) rest(ctx workflow.Context) error {
	s.Enter(contract.Ready, contract.ReasonApplied)
	s.Shown.Params = message.Applied(s.Shown.Compliance)
	return s.Park(ctx)
}
