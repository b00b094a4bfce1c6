package cli

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// completionTimeout is how long a key press may hang on a server that does not answer.
const completionTimeout = 3 * time.Second

// plainWord is what may be offered: a name comes from Git, and a shell may expand what it is given.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]*$`)

// completeNames makes each choice complete, and the first argument of each command, by what its usage line calls it.
// --confirm is left to be typed.
func completeNames(root *cobra.Command) {
	named := map[string]string{string(contract.KindRollout): "/rollouts"}
	for _, k := range unitKinds {
		named[string(k.kind)] = k.route
	}
	var walk func(cmd *cobra.Command, route string)
	walk = func(cmd *cobra.Command, route string) {
		for _, sub := range cmd.Commands() {
			walk(sub, route)
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if choice, ok := f.Value.(*usage.Choice); ok {
				// This fails only for a flag that is missing or already has a function.
				_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(choice.Allowed, cobra.ShellCompDirectiveNoFileComp))
			}
		})
		if cmd.ValidArgsFunction != nil || cmd.HasSubCommands() {
			return
		}
		_, arguments, _ := strings.Cut(cmd.Use, " ")
		switch first, _, _ := strings.Cut(strings.TrimLeft(arguments, "(["), " "); strings.TrimRight(first, "].") {
		case "NAME":
			cmd.ValidArgsFunction = liveNames(route)
		case "SITE":
			cmd.ValidArgsFunction = liveNames(named[string(contract.KindSite)])
		case "DIR":
			cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		case "":
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
	for _, cmd := range root.Commands() {
		walk(cmd, named[cmd.Name()])
	}
}

// liveNames offers what the server lists at a route, and nothing if it cannot be asked.
func liveNames(route string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 || route == "" {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		list, err := apiclient.Get[[]listed](ctx, serverOf(cmd), route)
		if err != nil {
			cobra.CompDebugln(err.Error(), false)
		}
		for _, entry := range list {
			if strings.HasPrefix(entry.Name, typed) && plainWord.MatchString(entry.Name) && plainWord.MatchString(entry.Phase) {
				names = append(names, cobra.CompletionWithDesc(entry.Name, entry.Phase))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// serverOf returns the server that the flags typed so far name. A flag that the command lacks counts as empty.
func serverOf(cmd *cobra.Command) *apiclient.Client {
	api := &apiclient.Client{}
	api.Server, _ = cmd.Flags().GetString("server")
	api.CAFile, _ = cmd.Flags().GetString("ca-file")
	api.AllowPlain, _ = cmd.Flags().GetBool("allow-plain-http")
	return api
}
