package cli

import (
	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/internal/server"
)

var wholeServer = server.Parts{Worker: true, API: true}

// embeddedKey is the context key of the server.StartTemporal that Main was given.
type embeddedKey struct{}

const settingsHelp = `

serve, worker and api take the same settings. Each is a flag, a variable (--data-dir is
ZTPFLOW_DATA_DIR) or a key of the --config file (data-dir), and they count in that order.
Temporal's own variables, such as TEMPORAL_ADDRESS, count last.

Secrets come from the environment:
  ZTPFLOW_GIT_TOKEN        the token or password of the https repository of --repo
  ZTPFLOW_GIT_TOKEN_NAME   the same, for the repository NAME of --config
  ZTPFLOW_WEBHOOK_SECRET   turns on POST /webhooks/git
  ZTPFLOW_APPROVAL_KEY     lets the API vouch for its callers to workers in other processes
  ZTPFLOW_NOTIFY_URL       turns on notifications; ZTPFLOW_NOTIFY_SECRET signs them
  ZTPFLOW_COMMIT_STATUS_TOKEN[_NAME]   for --commit-status, if not the Git token
  TEMPORAL_API_KEY         the key of an outside Temporal`

func newServeCommand() *cobra.Command {
	return serverCommand(wholeServer, &cobra.Command{
		Use:   "serve --repo URL",
		Short: "Follow a Git repository, and run its sites on a hub",
		Long: `Follow a Git repository, and run its sites on a hub: a worker and the API in one process.

Temporal and its UI run in this process too, on a SQLite file in the data directory, unless
--temporal-address is given.`,
		Example: `  ztpflow serve --repo ./fleet --path sites --path policies --reference ./reference
  ztpflow serve --repo git@git.example.com:ran/fleet.git --git-ssh-key ~/.ssh/fleet \
    --kubeconfig hub.kubeconfig --webhook-listen :8081`,
	})
}

func newWorkerCommand() *cobra.Command {
	return serverCommand(server.Parts{Worker: true}, &cobra.Command{
		Use:   "worker --temporal-address HOST:PORT --repo URL",
		Short: "Run the sites' workflows on an outside Temporal, with no API",
		Long: `Run the sites' workflows on an outside Temporal, with no API.

Run as many as you like, with the same settings and a data directory each.`,
		Example: "  ztpflow worker --config ztpflow.yaml --temporal-address temporal:7233 --health-listen :8082",
	})
}

func newAPICommand() *cobra.Command {
	return serverCommand(server.Parts{API: true}, &cobra.Command{
		Use:   "api --temporal-address HOST:PORT",
		Short: "Serve the API and the webhook on an outside Temporal, with no worker",
		Long: `Serve the API and the webhook on an outside Temporal, with no worker.

Run as many as you like. It keeps nothing, and of a repository it needs only the name.`,
		Example: "  ztpflow api --config ztpflow.yaml --temporal-address temporal:7233 --webhook-listen :8081",
	})
}

func serverCommand(parts server.Parts, cmd *cobra.Command) *cobra.Command {
	cmd.Long += settingsHelp
	settings := server.AddFlags(cmd.Flags(), parts)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		embedded, _ := cmd.Context().Value(embeddedKey{}).(server.StartTemporal)
		return server.Run(cmd.Context(), settings, embedded, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}
