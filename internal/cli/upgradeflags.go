package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// upgradeFlags spell an upgrade request on the command line.
type upgradeFlags struct {
	plain                           contract.UpgradeRequest
	deadlines, gates, subscriptions []string
	seed                            seedFlags
	preCache                        preCacheFlags
}

// addUpgradeFlags adds the flags that preflight looks at.
func addUpgradeFlags(cmd *cobra.Command) *upgradeFlags {
	f := &upgradeFlags{}
	flags, r := cmd.Flags(), &f.plain
	flags.StringVar(&r.To, "to", "", "the `VERSION` to reach, such as 4.19.3")
	flags.StringVar(&r.Image, "image", "", "its release `IMAGE`, by digest, for a cluster with no update graph")
	flags.StringVar(&r.Via, "via", "", "go EUS to EUS through this `VERSION`, with the workers paused")
	flags.StringVar(&r.ViaImage, "via-image", "", "the release `IMAGE` of --via")
	flags.StringVar(&r.Channel, "channel", "", "set this update `CHANNEL` first")
	flags.StringSliceVar(&r.Override, "override", nil, "accept the findings of this preflight `CHECK`; repeatable")
	flags.StringSliceVar(&r.Acknowledge, "acknowledge", nil, "acknowledge the admin gate of this `KEY`; repeatable")
	f.seed.add(cmd)
	return f
}

// addWaits adds the flags that only an upgrade itself uses.
func (f *upgradeFlags) addWaits(cmd *cobra.Command) {
	f.seed.addWaits(cmd)
	f.preCache.add(cmd.Flags())
	flags := cmd.Flags()
	flags.BoolVar(&f.plain.Force, "force", false,
		"make the cluster skip its own preconditions and the release's signature; overrides no check")
	flags.StringVar(&f.plain.Reason, "reason", "", "why, for the record")
	flags.StringSliceVar(&f.deadlines, "deadline", nil,
		"`NAME=DURATION`, for a ClusterOperator or one of acceptance, operator, control-plane, pool, gate, subscription, "+
			"prepare, pivot; repeatable")
	flags.StringSliceVar(&f.gates, "gate", nil,
		"also wait for this `GATE`: OPERATOR:CONDITION[=STATUS], or an API as RESOURCE.GROUP[/VERSION]; repeatable")
	flags.StringSliceVar(&f.subscriptions, "subscription", nil,
		"then update this OLM operator: `NAMESPACE/NAME[:CHANNEL]=CSV`; repeatable")
}

func (f *upgradeFlags) request() (contract.UpgradeRequest, error) {
	r := f.plain
	r.PreCache = f.preCache.request()
	if r.To == "" {
		return r, usage.Errorf("--to is missing; give a version such as 4.19.3")
	}
	for _, text := range f.deadlines {
		name, limit, ok := strings.Cut(text, "=")
		if !ok || limit == "" {
			return r, usage.Errorf("--deadline %q is not NAME=DURATION, such as operator=45m", text)
		}
		setUpgradeDeadline(&r.Deadlines, name, limit)
	}
	for _, text := range f.gates {
		gate := contract.UpgradeGate{API: text}
		if operator, rest, ok := strings.Cut(text, ":"); ok {
			gate = contract.UpgradeGate{Operator: operator}
			gate.Condition, gate.Status, _ = strings.Cut(rest, "=")
		}
		r.Gates = append(r.Gates, gate)
	}
	for _, text := range f.subscriptions {
		var s contract.UpgradeSubscription
		rest, csv, hasCSV := strings.Cut(text, "=")
		rest, s.Channel, _ = strings.Cut(rest, ":")
		namespace, name, hasName := strings.Cut(rest, "/")
		if !hasCSV || !hasName {
			return r, usage.Errorf("--subscription %q is not NAMESPACE/NAME[:CHANNEL]=CSV", text)
		}
		s.Namespace, s.Name, s.CSV = namespace, name, csv
		r.Subscriptions = append(r.Subscriptions, s)
	}
	if err := f.seed.fill(&r); err != nil {
		return r, err
	}
	if err := r.Validate(); err != nil {
		return r, usage.Errorf("%v", err)
	}
	return r, nil
}

func setUpgradeDeadline(d *contract.UpgradeDeadlines, name, limit string) {
	general := map[string]*string{
		"acceptance": &d.Acceptance, "operator": &d.Operator, "control-plane": &d.ControlPlane,
		"pool": &d.Pool, "gate": &d.Gate, "subscription": &d.Subscription, "prepare": &d.Prepare, "pivot": &d.Pivot,
	}
	if field := general[name]; field != nil {
		*field = limit
		return
	}
	if d.Operators == nil {
		d.Operators = map[string]string{}
	}
	d.Operators[name] = limit
}

func upgradeCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check (SITE | --from-file FILE) --to VERSION", Short: "Say how a cluster stands towards a version, and what holds it up",
		Long: `Say how a cluster stands towards a version, and what holds it up. It changes nothing.
A file needs no server: save 'oc get clusterversion,clusteroperators,machineconfigpools -o yaml'.

The status is 1 if the state is blocked or failing, or if a preflight finding would stop an upgrade.`,
		Example: "  ztpflow upgrade check oslo-12 --to 4.19.3\n  ztpflow upgrade check --from-file cluster.yaml --to 4.19.3 -o json",
	}
	flags := addUpgradeFlags(cmd)
	file := cmd.Flags().String("from-file", "", "read the cluster's objects from this `FILE`, or from standard input if it is -")
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if *file == "" {
			return positional("SITE or --from-file")(cmd, args)
		} else if len(args) > 0 {
			return usage.Errorf("give a site or --from-file, not both")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request, err := flags.request()
		if err != nil {
			return err
		}
		var report contract.UpgradeReport
		if *file != "" {
			report, err = checkUpgradeFile(cmd, *file, request)
		} else {
			report, err = postSlowly[contract.UpgradeReport](cmd, "Reading the cluster", api, upgradePath(args[0])+"/check", request)
		}
		if err != nil {
			return err
		}
		troubled := report.State == contract.UpgradeStateBlocked || report.State == contract.UpgradeStateFailing ||
			slices.ContainsFunc(report.Findings, contract.UpgradeFinding.Blocks)
		return cmp.Or(printAs(cmd.OutOrStdout(), *format, report, writeUpgradeReport), reportedIf(troubled))
	}
	return cmd
}

func checkUpgradeFile(cmd *cobra.Command, name string, request contract.UpgradeRequest) (contract.UpgradeReport, error) {
	if request.ImageBased() {
		return contract.UpgradeReport{}, usage.Errorf("a seed is checked against the hub too; give a site, and not --from-file")
	}
	snapshot, err := parseFile(cmd, name, upgrade.ParseSnapshot)
	if err != nil {
		return contract.UpgradeReport{}, err
	}
	return upgrade.Report(snapshot, request, upgrade.FirstTarget(snapshot.ClusterVersion, request)), nil
}
