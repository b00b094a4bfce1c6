package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// group returns a command that only holds others.
func group(use, short, example string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: example}
	cmd.AddCommand(subcommands...)
	return cmd
}

// argumentNames finds the words in capitals that follow the verb of a usage line, such as "start SITE --to VERSION".
var argumentNames = regexp.MustCompile(`^\S+((?: [A-Z]+)*)`)

// positional requires exactly the named arguments, such as "DIR".
func positional(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		form := cmd.Parent().CommandPath() + " " + cmd.Use
		if len(args) > len(names) {
			return usage.Errorf("unexpected argument %q; the form is '%s'", args[len(names)], form)
		}
		for i, name := range names {
			if i >= len(args) || args[i] == "" {
				return usage.Errorf("%s is missing; the form is '%s'", name, form)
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
		term.Raw(cmd.ErrOrStderr(), cmd.UsageString()+"\n")
		return usage.Errorf("a command is missing: one of %s", strings.Join(names, ", "))
	}
	return usage.Errorf("%q is not a command of '%s'%s", args[0], cmd.CommandPath(),
		cmp.Or(swapped(cmd, args), usage.DidYouMean(cmp.Or(synonyms[args[0]], args[0]), names), "; use one of "+strings.Join(names, ", ")))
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
	return fmt.Errorf("%w%s", err, usage.DidYouMean("--"+unknown.GetSpecifiedName(), names))
}

// parseFile parses a file, or standard input for "-", and prints its problems.
func parseFile[T any](cmd *cobra.Command, name string, parse func(string, []byte) (T, []contract.Problem)) (parsed T, err error) {
	data, err := readFile(name, cmd.InOrStdin())
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("cannot read %s: %w; give the path of a file, or - for standard input", name, failed.Err)
	}
	if err != nil {
		return parsed, err
	}
	parsed, problems := parse(name, data)
	if printProblemLines(cmd.ErrOrStderr(), problems); len(contract.Errors(problems)) > 0 {
		return parsed, errReported
	}
	return parsed, nil
}

// readFile stops one byte past the limit on a user's file, so that the parser can refuse it.
func readFile(name string, source io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, yamldoc.MaxFileSize+1))
}
