package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/usage"
)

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
	snapshot, err := parseFile(cmd, name, upgrade.ParseSnapshot)
	if err != nil {
		return contract.UpgradeReport{}, err
	}
	return upgrade.Report(snapshot, request, upgrade.FirstTarget(snapshot.ClusterVersion, request)), nil
}
