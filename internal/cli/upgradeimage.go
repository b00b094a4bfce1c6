package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// seedFlags spell the seed of an image-based upgrade.
type seedFlags struct {
	seed        contract.UpgradeSeed
	annotations []string
	prepare     bool
}

// add adds the flags that preflight looks at.
func (f *seedFlags) add(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &f.seed
	flags.StringVar(&s.Image, "seed-image", "", "upgrade a single node by rebooting into this seed `IMAGE`")
	flags.StringVar(&s.PullSecret, "seed-pull-secret", "", "the seed's pull secret: `NAMESPACE/NAME` on the hub, or NAME on the site")
	flags.StringSliceVar(&s.Backups, "backups", nil, "a ConfigMap with Velero Backups and Restores, as `NAMESPACE/NAME`; repeatable")
	flags.StringSliceVar(&s.ExtraManifests, "extra-manifests", nil,
		"a ConfigMap with objects to apply after the pivot, as `NAMESPACE/NAME`; repeatable")
	flags.StringArrayVar(&f.annotations, "seed-annotation", nil, "`KEY=VALUE` of lca.openshift.io, for the ImageBasedUpgrade; repeatable")
	flags.StringVar(&s.AgentTimeout, "agent-timeout", "",
		"the Lifecycle Agent rolls back unless it has completed this `DURATION` after the reboot (its default is 30m)")
}

// addWaits adds the flags that only an upgrade itself uses.
func (f *seedFlags) addWaits(cmd *cobra.Command) {
	flags, s := cmd.Flags(), &f.seed
	flags.BoolVar(&f.prepare, "prepare", false, "do only what can precede the window, and end as Prepared")
	flags.StringVar(&s.RollbackAfter, "rollback-after", "", "roll back unless the operators are healthy this `DURATION` after the pivot")
	flags.StringVar(&s.FinalizeAfter, "finalize-after", "", "finalize a healthy cluster this `DURATION` after the upgrade has completed")
}

func (f *seedFlags) fill(r *contract.UpgradeRequest) error {
	seed := f.seed
	for _, text := range f.annotations {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return usage.Errorf("--seed-annotation %q is not KEY=VALUE", text)
		}
		if seed.Annotations == nil {
			seed.Annotations = map[string]string{}
		}
		seed.Annotations[key] = value
	}
	if f.prepare {
		r.Action = contract.UpgradeActionPrepare
	}
	others := seed.PullSecret + seed.AgentTimeout + seed.RollbackAfter + seed.FinalizeAfter
	if seed.Image != "" {
		r.Seed = &seed
	} else if others != "" || len(seed.Backups)+len(seed.ExtraManifests)+len(seed.Annotations) > 0 {
		return usage.Errorf("--seed-image is missing, and some of the other flags are only for an image-based upgrade")
	}
	return nil
}

func upgradeActionCommand(action contract.UpgradeAction, short string) *cobra.Command {
	verb := string(action)
	cmd := &cobra.Command{
		Use: verb + " SITE", Short: short, Example: "  ztpflow upgrade " + verb + " oslo-12",
		Long: short + ".\nThe status is 1 if preflight refuses it. With --wait, follow it to its end.",
	}
	request, flags := contract.UpgradeRequest{Action: action}, cmd.Flags()
	flags.StringVar(&request.To, "version", "", "act only on an upgrade to this `VERSION`")
	flags.StringVar(&request.Reason, "reason", "", "why, for the record")
	if action.NeedsConfirmation() {
		cmd.Use, cmd.Example = cmd.Use+" --confirm SITE", cmd.Example+" --confirm oslo-12 --wait"
		flags.StringVar(&request.Confirm, "confirm", "", "the site's `NAME` again")
		flags.StringSliceVar(&request.Override, "override", nil, "accept the findings of this preflight `CHECK`; repeatable")
	}
	return startingUpgrade(cmd, verb, func() (contract.UpgradeRequest, error) {
		if action.NeedsConfirmation() && request.Confirm == "" {
			return request, usage.Errorf("--confirm is missing; it takes the site's name again")
		}
		if err := request.Validate(); err != nil {
			return request, usage.Errorf("%v", err)
		}
		return request, nil
	})
}

// addImageRows adds what only the report of an image-based upgrade has.
func addImageRows(rows *labelled, r contract.UpgradeReport) {
	rows.add("Stages", mapped(r.Stages, func(s contract.UpgradeStage) string {
		return strings.TrimSuffix(fmt.Sprintf("%s %s: %s", s.Name, s.State, s.Message), ": ")
	})...)
	rows.add("Rollback until", localTime(r.RollbackUntil))
	rows.add("Not compliant", r.NonCompliant...)
}

// localTime is empty for the zero time.
func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}
