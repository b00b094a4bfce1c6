package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/validate"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render DIR",
		Short: "Print the objects that a folder defines",
		Long: `Print the objects that a folder defines. It needs no hub.

The values of Secrets are hidden, also in policies and extra manifests, and a hub refuses an object
from which any were taken. With --show-secrets the output is what the server would apply.

With any error it prints no object, lists every problem, and exits with status 1. With --site, the
errors of other sites and of policies do not count.`,
		Example: `  ztpflow render sites --reference ./reference
  ztpflow render sites --reference ./reference --site oslo-12
  ztpflow render . --path 'sites/*' --path policies -o json`,
	}
	format := outputFlag(cmd, formatYAML, formatJSON)
	showSecrets := cmd.Flags().Bool("show-secrets", false, "print the values of Secrets")
	sites := cmd.Flags().StringArray("site", nil, "print only the objects of the site with this `NAME`; repeatable")
	return onCheckout(cmd, func(_ catalog.Checkout, loaded *catalog.Catalog) error {
		chosen, err := sitesNamed(cmd, loaded, *sites)
		if err != nil {
			return err
		}
		stop := showWork(cmd, "Rendering")
		objects, problems := validate.RenderSome(loaded, chosen)
		stop()
		printProblemLines(cmd.ErrOrStderr(), problems)
		if len(contract.Errors(problems)) > 0 {
			return errReported
		}
		if !*showSecrets {
			hideSecrets(cmd.ErrOrStderr(), objects)
		}
		return printManifests(cmd.OutOrStdout(), objects, *format)
	})
}

// sitesNamed returns the sites that --site names, each once.
func sitesNamed(cmd *cobra.Command, loaded *catalog.Catalog, names []string) (sites []*catalog.Unit, err error) {
	for _, name := range render.Distinct(names) {
		site, defined := loaded.Unit(contract.Site(name))
		if defined {
			sites = append(sites, site)
			continue
		}
		var known []string
		for _, u := range loaded.Units() {
			if u.ID.Kind == contract.KindSite {
				known = append(known, u.ID.Name)
			}
		}
		// It may be in one of these.
		printProblemLines(cmd.ErrOrStderr(), loaded.Unreadable())
		fix := cmp.Or(usage.DidYouMean(name, known), "; give its cluster's name, and check --path")
		return nil, fmt.Errorf("no site is named %q%s", name, fix)
	}
	return sites, nil
}

func hideSecrets(notes io.Writer, objects []render.Object) {
	hidden := 0
	for _, o := range objects {
		if apply.HideSecrets(o.Unstructured) {
			hidden++
		}
	}
	if hidden > 0 {
		term.Printf(notes, "Secret values are hidden in %s, which a hub would refuse; --show-secrets prints them.\n",
			countOf(hidden, "object"))
	}
}

func printManifests(w io.Writer, objects []render.Object, format string) error {
	manifests := mapped(objects, func(o render.Object) render.Map { return o.Object })
	if format == formatJSON {
		return term.JSON(w, manifests)
	}
	return render.WriteYAML(w, manifests...)
}
