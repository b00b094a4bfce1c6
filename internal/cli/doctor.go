package cli

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/internal/doctor"
	"github.com/ztpflow/ztpflow/internal/server"
	"github.com/ztpflow/ztpflow/internal/term"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor --repo URL",
		Short: "Check what a server depends on, and say how to fix it",
		Long: `Check Git, the reference directory, the hub's APIs, our rights there and Temporal, and say
how to fix each. It takes the settings of 'ztpflow serve', and changes nothing.

It exits with status 1 if a check fails. A warning does not count.`,
		Example: `  ztpflow doctor --repo ./fleet --path sites --path policies --reference ./reference
  ztpflow doctor --config ztpflow.yaml --as system:serviceaccount:ztpflow:ztpflow`,
	}
	as := cmd.Flags().String("as", "", "check the hub as this `user`, such as the pod's service account")
	format, timeout, flags := outputFlag(cmd), timeoutFlag(cmd, 10*time.Minute), server.AddFlags(cmd.Flags(), wholeServer)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := flags.ForDoctor(*as)
		if err != nil {
			return err
		}
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		stop := showWork(cmd, "Checking")
		findings := doctor.Examine(ctx, settings)
		stop()
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		failed := slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Failed })
		return cmp.Or(printAs(cmd.OutOrStdout(), *format, findings, printFindingsOfDoctor), reportedIf(failed))
	}
	return cmd
}

func printFindingsOfDoctor(w io.Writer, findings []doctor.Finding) error {
	indent := strings.Repeat(" ", 20)
	for _, f := range findings {
		term.Printf(w, "%-8s %-10s %s\n", f.Status, f.Check, f.Message)
		if f.Fix != "" {
			term.Raw(w, indent+"fix: "+strings.ReplaceAll(term.CleanLines(f.Fix), "\n", "\n"+indent+"  ")+"\n")
		}
	}
	return nil
}
