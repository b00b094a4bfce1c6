package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/convert"
	"github.com/ztpflow/ztpflow/internal/term"
)

func newConvertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "convert DIR",
		Short: "Write a ClusterInstance for each cluster of a SiteConfig",
		Long: `Write a ClusterInstance for each cluster of a SiteConfig, with its extra manifests. It needs no hub.

It renders what it wrote, and lists each field in which the install objects differ from the SiteConfig's.
The files go into a new folder, and none of yours is changed.

It exits with status 1 if a site differs or cannot be converted.`,
		Example: `  ztpflow convert sites --reference ./reference
  ztpflow convert sites --reference ./reference --site oslo-12 --out sites/north`,
	}
	format := outputFlag(cmd)
	var options convert.Options
	cmd.Flags().StringVar(&options.Out, "out", "", "the new or empty `FOLDER` to write to (default: DIR/clusterinstances)")
	cmd.Flags().StringVar(&options.TemplateNamespace, "template-namespace", "open-cluster-management",
		"the `NAMESPACE` of the SiteConfig operator's templates on the hub")
	names := cmd.Flags().StringArray("site", nil, "convert only the site with this `NAME`; repeatable")
	return onCheckout(cmd, func(checkout catalog.Checkout, loaded *catalog.Catalog) error {
		sites, err := sitesToConvert(cmd, loaded, *names)
		if err != nil {
			return err
		}
		options.Out = cmp.Or(options.Out, filepath.Join(checkout.Dir, "clusterinstances"))
		stop := showWork(cmd, "Converting")
		report, err := convert.Run(loaded, sites, options)
		stop()
		if err != nil {
			return err
		}
		problems := mapped(report.Sites, func(s convert.Site) []contract.Problem { return s.Problems })
		printProblemLines(cmd.ErrOrStderr(), slices.Concat(problems...))
		unlike := slices.ContainsFunc(report.Sites, func(s convert.Site) bool { return s.Outcome != convert.Same })
		return cmp.Or(printAs(cmd.OutOrStdout(), *format, report, printConversion), reportedIf(unlike))
	})
}

func sitesToConvert(cmd *cobra.Command, loaded *catalog.Catalog, names []string) ([]*catalog.Unit, error) {
	other := func(u *catalog.Unit) bool { return !convert.Convertible(u) }
	if len(names) > 0 {
		sites, err := sitesNamed(cmd, loaded, names)
		if i := slices.IndexFunc(sites, other); i >= 0 {
			return nil, fmt.Errorf("no SiteConfig defines the site %q, so there is nothing to convert", sites[i].ID.Name)
		}
		return sites, err
	}
	if unreadable := loaded.Unreadable(); len(unreadable) > 0 {
		printProblemLines(cmd.ErrOrStderr(), unreadable)
		return nil, errors.New("nothing was written, since a site may be in what cannot be read; " +
			"correct that, or choose sites with --site")
	}
	sites := slices.DeleteFunc(loaded.Units(), other)
	if len(sites) == 0 {
		return nil, errors.New("no SiteConfig was found; check DIR and --path")
	}
	return sites, nil
}

func printConversion(w io.Writer, report convert.Report) error {
	outcomes := map[convert.Outcome]int{}
	words := map[convert.Outcome]string{
		convert.Same: "the same install objects", convert.Differs: "differs", convert.Failed: "failed, and is not in the kustomization",
	}
	for _, site := range report.Sites {
		outcomes[site.Outcome]++
		term.Printf(w, "%s (%s): %s\n", site.Name, site.File, words[site.Outcome])
		for _, d := range site.Differences {
			term.Printf(w, "  ~ %s\n", d.String())
			printFields(w, d.Fields)
		}
	}
	term.Printf(w, "\nThe same: %d. Different: %d. Failed: %d.\n",
		outcomes[convert.Same], outcomes[convert.Differs], outcomes[convert.Failed])
	if outcomes[convert.Failed] < len(report.Sites) {
		term.Printf(w, "Not counted: each format's own marks and defaults, and that a ClusterInstance has an InfraEnv for each node.\n"+
			"In one commit, list %s under resources and take those clusters out of their SiteConfigs.\n"+
			"Before you commit, 'ztpflow diff --base HEAD' shows whether anything would be held.\n", report.Out)
	}
	return nil
}
