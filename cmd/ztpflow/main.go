// Command ztpflow runs the life of OpenShift edge sites from Git.
package main

import (
	"context"
	"os"

	"github.com/ztpflow/ztpflow/internal/cli"
	"github.com/ztpflow/ztpflow/internal/embedded"
	"github.com/ztpflow/ztpflow/internal/server"
)

func main() {
	os.Exit(cli.Main(func(ctx context.Context, options server.TemporalOptions) (server.Temporal, error) {
		return embedded.Start(ctx, embedded.Options(options))
	}))
}
