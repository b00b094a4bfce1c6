package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// serverFlag adds --server and --ca-file, and returns the API that they name.
func serverFlag(cmd *cobra.Command) *apiclient.Client {
	api, flags := &apiclient.Client{}, cmd.Flags()
	flags.StringVar(&api.Server, "server", "", "`URL` of the server (default $ZTPFLOW_SERVER, or "+apiclient.DefaultServer+")")
	flags.StringVar(&api.CAFile, "ca-file", "", "PEM `FILE` with the authority of the server's certificate (default $ZTPFLOW_CA_FILE)")
	flags.BoolVar(&api.AllowPlain, "allow-plain-http", false,
		"send $ZTPFLOW_TOKEN to an http server beyond loopback (default $ZTPFLOW_ALLOW_PLAIN_HTTP)")
	return api
}

// request asks the server, for a command with the given arguments.
type request[T any] func(ctx context.Context, api *apiclient.Client, args []string) (T, error)

// asking completes a command that makes one request, and prints the answer as JSON or with text.
func asking[T any](cmd *cobra.Command, ask request[T], text func(io.Writer, T) error) *cobra.Command {
	api, format := serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		answer, err := ask(cmd.Context(), api, args)
		if err != nil {
			return err
		}
		return printAs(cmd.OutOrStdout(), *format, answer, text)
	}
	return cmd
}

// getting reads a path, with the command's argument in place of {}.
func getting[T any](path string) request[T] {
	return func(ctx context.Context, api *apiclient.Client, args []string) (T, error) {
		return apiclient.Get[T](ctx, api, strings.Replace(path, "{}", escapeName(strings.Join(args, "")), 1))
	}
}

// escapeName escapes dots too, or a name such as ".." would address another route.
func escapeName(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

// listing prints a list as a table. Of an empty one it only says so, on standard error.
func listing[T any](cmd *cobra.Command, empty string, headings []string, row func(T) []string) func(io.Writer, []T) error {
	return func(w io.Writer, list []T) error {
		if len(list) == 0 {
			term.Printf(cmd.ErrOrStderr(), "%s\n", empty)
			return nil
		}
		return term.Table(w, append([][]string{headings}, mapped(list, row)...))
	}
}

// The values of -o.
const (
	formatText = "text"
	formatJSON = "json"
	formatYAML = "yaml"
	formatCSV  = "csv"
)

// outputFlag adds -o. The first format is the default. With none, they are text and json.
func outputFlag(cmd *cobra.Command, formats ...string) *string {
	if len(formats) == 0 {
		formats = []string{formatText, formatJSON}
	}
	return usage.ChoiceFlag(cmd.Flags(), "output", "o", formats[0], "output format", formats...)
}

// printAs writes a value as JSON if that is the format, and otherwise as text.
func printAs[T any](w io.Writer, format string, value T, text func(io.Writer, T) error) error {
	if format == formatJSON {
		return term.JSON(w, value)
	}
	return text(w, value)
}

// progressOf keeps standard output to one document if that is JSON.
func progressOf(cmd *cobra.Command, format string) io.Writer {
	if format == formatJSON {
		return cmd.ErrOrStderr()
	}
	return cmd.OutOrStdout()
}

// postSlowly is for a request that may take a while. Standard error says meanwhile what is being done.
func postSlowly[T, B any](cmd *cobra.Command, what string, api *apiclient.Client, path string, body B) (T, error) {
	defer showWork(cmd, what)()
	return apiclient.Post[T](cmd.Context(), api, path, body)
}

// listed is an entry of any list of the API.
type listed struct{ Name, Phase string }

// explainer adds what to do to the error about a name that the server does not know.
type explainer struct {
	// route lists the names that advise is given.
	route  string
	advise func(name string, known []string) string
}

// explain leaves any other error as it is.
func (e explainer) explain(ctx context.Context, api *apiclient.Client, name string, err error) error {
	if !apiclient.HasStatus(err, http.StatusNotFound) {
		return err
	}
	list, listErr := apiclient.Get[[]listed](ctx, api, e.route)
	if listErr != nil {
		return err
	}
	known := mapped(list, func(entry listed) string { return entry.Name })
	return fmt.Errorf("%w%s", err, e.advise(name, known))
}

// explainMissing has each command of a group say what to do when the server does not know its first argument.
func explainMissing(group *cobra.Command, e explainer) *cobra.Command {
	for _, sub := range group.Commands() {
		action := sub.RunE
		sub.RunE = func(cmd *cobra.Command, args []string) error {
			err := action(cmd, args)
			if len(args) != 1 && (len(args) == 0 || strings.Contains(cmd.Use, "NAME...")) {
				return err
			}
			return e.explain(cmd.Context(), serverOf(cmd), args[0], err)
		}
	}
	return group
}

func (k unitKind) missing() explainer {
	return explainer{k.route, func(name string, known []string) string {
		return fmt.Sprintf("%s\nRun 'ztpflow %s list' for the names, or 'ztpflow sync --wait' if you have just pushed it",
			usage.DidYouMean(name, known), k.kind)
	}}
}

var missingUpgrade = explainer{"/sites", func(site string, known []string) string {
	if slices.Contains(known, site) {
		return "; start one with 'ztpflow upgrade start " + site + " --to VERSION'"
	}
	return unitKindOf(contract.KindSite).missing().advise(site, known)
}}

var missingRollout = explainer{"/rollouts", func(name string, known []string) string {
	if slices.Contains(known, name) {
		return "; 'ztpflow rollout get " + name + "' says how it ended"
	}
	return usage.DidYouMean(name, known) + "\nRun 'ztpflow rollout list' for the names"
}}
