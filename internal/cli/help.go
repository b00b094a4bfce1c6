package cli

import (
	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/version"
)

var completionExamples = map[string]string{
	"bash":       "  source <(ztpflow completion bash)",
	"zsh":        "  source <(ztpflow completion zsh)",
	"fish":       "  ztpflow completion fish | source",
	"powershell": "  ztpflow completion powershell | Out-String | Invoke-Expression",
}

func addTopic(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// addHelp adds the commands that explain the others.
func addHelp(root *cobra.Command) {
	root.Version = version.Get().Version
	root.SetVersionTemplate("ztpflow {{.Version}}\n")
	root.SetHelpCommand(helpCommand())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = completionExamples["bash"]
		for _, shell := range completion.Commands() {
			shell.Example = completionExamples[shell.Name()]
		}
	}
}

// helpCommand replaces cobra's own, which succeeds on an unknown topic.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [COMMAND]...", Short: "Show the help of a command", Example: "  ztpflow help site deprovision",
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return usage.Errorf("%w", err)
			}
			if len(rest) > 0 && topic.HasSubCommands() {
				return unknownCommand(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "version", Short: "Show which build of ztpflow this is",
		Example: "  ztpflow version\n  ztpflow version -o json",
	}
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		info := version.Get()
		if *format == formatJSON {
			return term.JSON(cmd.OutOrStdout(), info)
		}
		commit := ""
		if info.Commit != "" {
			commit = "commit " + shortCommit(info.Commit) + ", "
		}
		if info.Modified {
			commit += "modified, "
		}
		term.Printf(cmd.OutOrStdout(), "ztpflow %s (%s%s, %s)\n", info.Version, commit, info.Go, info.Platform)
		return nil
	}
	return cmd
}
