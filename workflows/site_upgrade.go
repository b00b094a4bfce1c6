package workflows

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
)

// upgradeStartAttempts covers the moment between an upgrade's last signal and its closing.
const upgradeStartAttempts = 5

// offerUpgrades lets one upgrade at a time hold the site.
func (s site) offerUpgrades(ctx workflow.Context) error {
	listen(ctx, &s.inbox, contract.SignalUpgradeEnded, "Sent by ztpflow: an upgrade no longer holds this site.", func(ended contract.UpgradeEnded) {
		if ended.ID == s.Status.Upgrade {
			s.note(contract.Event{Type: contract.EventUpgrade, Text: fmt.Sprintf("upgrade %s ended: %s, at version %s",
				ended.ID, cmp.Or(ended.Outcome, "its workflow was lost"), cmp.Or(ended.Version, s.Status.Version))})
			s.Status.Upgrade, s.Life.Site.Upgrade, s.Life.Current, s.news = "", nil, false, true
		}
	})
	const example = `{"to":"4.19.3"}`
	return offer(ctx, &s.inbox, command[contract.UpgradeRequest]{
		name: contract.CommandUpgrade, description: "Upgrade OpenShift. Needs " + markdown(example), example: example, harmful: true,
		check:  func(request contract.UpgradeRequest) error { return cmp.Or(request.Validate(), s.checkUpgradable()) },
		record: func(request contract.UpgradeRequest, _ string) { s.acceptUpgrade(request) },
	}, s.status)
}

// acceptUpgrade returns the id of the upgrade, which startUpgrade will start.
func (s site) acceptUpgrade(request contract.UpgradeRequest) string {
	s.Upgrades++
	s.Status.Upgrade = fmt.Sprintf("%s-%d", s.clock().UTC().Format("20060102T150405Z"), s.Upgrades)
	s.Life.Site.Upgrade, s.Status.Refusal, s.news = &request, nil, true
	by, selfDeclared := strings.CutSuffix(request.By, contract.SelfDeclaredMark)
	s.note(contract.Event{
		Type: contract.EventUpgrade, By: by, SelfDeclared: selfDeclared, Reason: request.Reason,
		Text: fmt.Sprintf("upgrade %s accepted: from %s to %s", s.Status.Upgrade, s.Status.Version, request.To),
	})
	return s.Status.Upgrade
}

func (s site) checkUpgradable() error {
	switch name := s.Status.Name; {
	case s.Status.Phase != contract.Ready:
		return fmt.Errorf("%s is %s; only a Ready site can be upgraded", name, s.Status.Phase)
	case s.Status.Paused:
		return fmt.Errorf("%s is paused; `resume` it first", name)
	case s.Life.Site.Removal != nil:
		return fmt.Errorf("%s is removing node %s; wait for that", name, s.Life.Site.Removal.Node.Name)
	case s.Status.Rollout != "":
		return fmt.Errorf("rollout %s is working on %s; wait for it, or abort it", s.Status.Rollout, name)
	case s.Status.Upgrade != "":
		return fmt.Errorf("%s is already being upgraded; see `ztpflow upgrade get %[1]s`", name)
	default:
		return nil
	}
}

// startUpgrade starts an accepted upgrade as a child that outlives this run, and reports by signal.
func (s site) startUpgrade(ctx workflow.Context) error {
	if s.Life.Site.Upgrade == nil {
		return nil
	}
	input := contract.UpgradeInput{
		ID: s.Status.Upgrade, Site: s.Status.Name, Request: *s.Life.Site.Upgrade, Operation: s.Operations.operationRef(),
	}
	detached, _ := workflow.NewDisconnectedContext(ctx)
	detached = workflow.WithChildOptions(detached, workflow.ChildWorkflowOptions{
		WorkflowID:            contract.UpgradeWorkflowID(s.Status.Name),
		TaskQueue:             contract.TaskQueue,
		ParentClosePolicy:     enumspb.PARENT_CLOSE_POLICY_ABANDON,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	})
	for attempt := 1; ; attempt++ {
		started := workflow.ExecuteChildWorkflow(detached, contract.WorkflowUpgrade, input).GetChildWorkflowExecution()
		err := started.Get(ctx, nil)
		if err != nil && attempt == upgradeStartAttempts {
			s.Status.Upgrade = ""
			s.refuse(contract.CommandUpgrade, fmt.Errorf("the upgrade's workflow did not start: %s", causeOf(err)))
		}
		if err == nil || attempt == upgradeStartAttempts {
			s.Life.Site.Upgrade = nil
			return nil
		}
		if err := workflow.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
