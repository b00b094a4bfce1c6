package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/validate"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render DIR",
		Short: "Print the objects that a folder defines",
		Long: `Print the objects that a folder defines. It needs no hub.

The values of Secrets are hidden, also in policies and extra manifests, and a hub refuses an object
from which any were taken. With --show-secrets the output is what the server would apply.

With any error it prints no object, lists every problem, and exits with status 1.`,
		Example: `  ztpflow render sites --reference ./reference
  ztpflow render . --path 'sites/*' --path policies -o json`,
		Args: positional("DIR"),
	}
	load := checkoutFlags(cmd)
	format := outputFlag(cmd, formatYAML, formatJSON)
	showSecrets := cmd.Flags().Bool("show-secrets", false, "print the values of Secrets")
	cmd.RunE = abandonOnSignal(func(cmd *cobra.Command, args []string) error {
		loaded, err := load(args[0], offlineRepo)
		if err != nil {
			return err
		}
		stop := showWork(cmd, "Rendering")
		objects, problems := validate.Render(loaded)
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
	return cmd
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

// offlineRepo names the repository where no server does.
const offlineRepo = "default"

// checkoutFlags adds --path and --reference, and returns the function that loads a folder by them.
func checkoutFlags(cmd *cobra.Command) func(dir, repo string) (*catalog.Catalog, error) {
	var checkout catalog.Checkout
	cmd.Flags().StringArrayVar(&checkout.Paths, "path", nil, "folder, or glob of folders, to read below DIR; repeatable (default: DIR)")
	cmd.Flags().StringVar(&checkout.Reference, "reference", "", "directory that holds extra-manifest and source-crs")
	return func(dir, repo string) (*catalog.Catalog, error) {
		checkout.Dir = dir
		defer showWork(cmd, "Reading the files")()
		loaded, err := checkout.Load(repo)
		if err != nil {
			return nil, fmt.Errorf("%w; DIR and --reference must be folders that you may read", err)
		}
		return loaded, nil
	}
}

func printManifests(w io.Writer, objects []render.Object, format string) error {
	manifests := make([]render.Map, len(objects))
	for i, o := range objects {
		manifests[i] = o.Object
	}
	if format == formatJSON {
		return term.JSON(w, manifests)
	}
	out := bufio.NewWriter(w)
	for _, manifest := range manifests {
		term.Printf(out, "---\n")
		encoder := yaml.NewEncoder(out)
		encoder.SetIndent(2)
		if err := errors.Join(encoder.Encode(manifest), encoder.Close()); err != nil {
			return err
		}
	}
	return out.Flush()
}
