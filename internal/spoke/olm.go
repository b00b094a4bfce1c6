package spoke

import (
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
)

// ApprovePlan approves the InstallPlan that a Subscription waits on, and returns the plan's name.
// It returns "" if there is nothing to approve, as when the Subscription or its API is missing.
func (c *Client) ApprovePlan(ctx context.Context, namespace, subscription string) (approved string, err error) {
	s, err := c.pendingPlan(ctx, namespace, subscription)
	if errors.Is(err, errNotServed) {
		return "", nil
	}
	if err != nil || s.Plan == nil {
		return "", err
	}
	return c.approve(ctx, namespace, s.Plan)
}

// ReadOperator reads a Subscription, with its pending plan and its installed CSV. A cluster without OLM has none.
func (c *Client) ReadOperator(ctx context.Context, namespace, subscription string) (upgrade.OLMSnapshot, error) {
	s, err := c.olmSnapshot(ctx, contract.UpgradeSubscription{Namespace: namespace, Name: subscription})
	if errors.Is(err, errNotServed) {
		return upgrade.OLMSnapshot{}, nil
	}
	return s, err
}

// ApproveTowards is ApprovePlan for a plan that leads to the expected CSV, and not past it.
func (c *Client) ApproveTowards(ctx context.Context, want contract.UpgradeSubscription) (approved string, err error) {
	s, err := c.olmSnapshot(ctx, want)
	if err != nil || upgrade.JudgeSubscription(s, want).Approve == "" {
		return "", err
	}
	return c.approve(ctx, want.Namespace, s.Plan)
}

// Subscribe moves a Subscription to the wanted channel.
func (c *Client) Subscribe(ctx context.Context, want contract.UpgradeSubscription) error {
	return patch(ctx, c, subscriptions.path(want.Namespace, want.Name), mergePatch[channelSpec]{Spec: channelSpec{want.Channel}})
}

func (c *Client) olmSnapshot(ctx context.Context, want contract.UpgradeSubscription) (upgrade.OLMSnapshot, error) {
	s, err := c.pendingPlan(ctx, want.Namespace, want.Name)
	if err == nil && s.Subscription != nil && s.Subscription.Status.InstalledCSV != "" {
		s.Installed, err = find[upgrade.ServiceVersion](ctx, c, serviceVersions.path(want.Namespace, s.Subscription.Status.InstalledCSV))
	}
	return s, err
}

// pendingPlan reads a Subscription, and the plan that waits for approval.
func (c *Client) pendingPlan(ctx context.Context, namespace, name string) (s upgrade.OLMSnapshot, err error) {
	if s.Subscription, err = find[upgrade.Subscription](ctx, c, subscriptions.path(namespace, name)); s.Subscription == nil {
		return s, err
	}
	status := s.Subscription.Status
	if status.State != "UpgradePending" || status.InstallPlanRef.Name == "" {
		return s, nil
	}
	plan, err := find[upgrade.InstallPlan](ctx, c, installPlans.path(namespace, status.InstallPlanRef.Name))
	if plan != nil && !plan.Spec.Approved {
		s.Plan = plan
	}
	return s, err
}

func (c *Client) approve(ctx context.Context, namespace string, plan *upgrade.InstallPlan) (string, error) {
	type spec struct {
		Approved bool `json:"approved"`
	}
	err := patch(ctx, c, installPlans.path(namespace, plan.Metadata.Name), mergePatch[spec]{
		Metadata: patchMetadata{ResourceVersion: plan.Metadata.ResourceVersion},
		Spec:     spec{Approved: true},
	})
	if err != nil {
		return "", err
	}
	return plan.Metadata.Name, nil
}
