package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// group returns a command that only holds others.
func group(use, short, example string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: example}
	cmd.AddCommand(subcommands...)
	return cmd
}

// positional requires exactly the named arguments, such as "DIR".
func positional(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := cmd.Parent().CommandPath() + " " + cmd.Use
		if len(args) > len(names) {
			return usageErrorf("unexpected argument %q; the form is '%s'", args[len(names)], usage)
		}
		for i, name := range names {
			if i >= len(args) || args[i] == "" {
				return usageErrorf("%s is missing; the form is '%s'", name, usage)
			}
		}
		return nil
	}
}

func unknownCommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if len(args) == 0 {
		printf(cmd.ErrOrStderr(), "%s\n", cmd.UsageString())
		return usageErrorf("a command is missing: one of %s", strings.Join(names, ", "))
	}
	return usageErrorf("%q is not a command of '%s'%s", args[0], cmd.CommandPath(),
		cmp.Or(swapped(cmd, args), didYouMean(cmp.Or(synonyms[args[0]], args[0]), names), "; use one of "+strings.Join(names, ", ")))
}

// synonyms are what other tools call our commands.
var synonyms = map[string]string{
	"status": "get", "describe": "get", "show": "get", "delete": "deprovision", "remove": "deprovision", "rm": "deprovision",
	"log": "history", "logs": "history", "events": "history", "cancel": "abort", "stop": "abort", "create": "start",
	"apply": "sync", "lint": "validate", "build": "render", "cluster": "site", "clusters": "site",
}

// swapped answers someone who has put the verb first, as for kubectl.
func swapped(cmd *cobra.Command, args []string) string {
	if len(args) < 2 {
		return ""
	}
	verb := cmp.Or(synonyms[args[0]], args[0])
	if verb == "get" && len(args) == 2 {
		verb = "list"
	}
	meant, rest, err := cmd.Find([]string{args[1], verb})
	if err != nil || len(rest) > 0 {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", strings.Join(append([]string{meant.CommandPath()}, args[2:]...), " "))
}

func suggestFlag(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return fmt.Errorf("%w%s", err, didYouMean("--"+unknown.GetSpecifiedName(), names))
}

// didYouMean returns "; did you mean X?" for the known name nearest to a mistyped one, or ""
// if none is near.
func didYouMean(typed string, known []string) string {
	best, bound := "", max(2, len(typed)/3)+1
	for _, name := range known {
		d := yamldoc.EditDistance(strings.ToLower(typed), strings.ToLower(name))
		if len(typed) > 2 && (strings.HasSuffix(name, "/"+typed) || strings.HasSuffix(typed, "/"+name) || strings.HasPrefix(name, typed)) {
			d = min(d, 2)
		}
		if d < bound && d < len(strings.TrimLeft(typed, "-")) {
			best, bound = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
