package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/server"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/validate"
)

// offlineRepo names the repository where no server does.
const offlineRepo = "default"

// onCheckout completes a command that loads the folder DIR by --path and --reference.
func onCheckout(cmd *cobra.Command, action func(catalog.Checkout, *catalog.Catalog) error) *cobra.Command {
	return withCheckout(cmd, func(checkout catalog.Checkout) error {
		loaded, err := load(cmd, checkout, offlineRepo)
		if err != nil {
			return err
		}
		return action(checkout, loaded)
	})
}

// hubCheckouts are a checkout as each hub reads it.
type hubCheckouts struct {
	server.Layout
	from   []catalog.Checkout
	loaded []validate.Hub
}

func (h hubCheckouts) names() []string {
	return mapped(h.Hubs, func(hub server.HubLayout) string { return hub.Name })
}

// clashes are the errors that no one hub's catalog may show.
func (h hubCheckouts) clashes() []contract.Problem {
	if len(h.loaded) == 1 {
		return nil
	}
	return contract.Errors(validate.Clashes(h.loaded))
}

// onHubs is onCheckout for a command that also takes a server's --config. A flag that is typed comes before that.
func onHubs(cmd *cobra.Command, action func(hubCheckouts) error) *cobra.Command {
	config := cmd.Flags().String("config", "", "the server's `FILE`, for its hubs, paths and reference directory")
	repo := cmd.Flags().String("name", "", "the repository's name, as given to serve (default \""+offlineRepo+"\", or that of --config)")
	return withCheckout(cmd, func(checkout catalog.Checkout) (err error) {
		all := hubCheckouts{Layout: server.Layout{Repo: cmp.Or(*repo, offlineRepo), Hubs: []server.HubLayout{{}}}}
		if *config != "" {
			if all.Layout, err = server.ReadLayout(*config, *repo); err != nil {
				return err
			}
		}
		if len(checkout.Paths) > 0 && len(all.Hubs) > 1 {
			return usage.Errorf("--path cannot go with the hubs of %s, each of which has its own; leave one of them out", *config)
		}
		for _, hub := range all.Hubs {
			from := catalog.Checkout{Dir: checkout.Dir, Paths: hub.Paths, Reference: cmp.Or(checkout.Reference, all.ReferenceDir)}
			if len(checkout.Paths) > 0 {
				from.Paths = checkout.Paths
			}
			loaded, err := load(cmd, from, all.Repo)
			if err != nil {
				return err
			}
			all.from, all.loaded = append(all.from, from), append(all.loaded, validate.Hub{Name: hub.Name, Catalog: loaded})
		}
		return action(all)
	})
}

func load(cmd *cobra.Command, checkout catalog.Checkout, repo string) (*catalog.Catalog, error) {
	defer showWork(cmd, "Reading the files")()
	loaded, err := checkout.Load(repo)
	if err != nil {
		return nil, fmt.Errorf("%w; DIR and --reference must be folders that you may read", err)
	}
	return loaded, nil
}

func withCheckout(cmd *cobra.Command, work func(catalog.Checkout) error) *cobra.Command {
	var checkout catalog.Checkout
	cmd.Flags().StringArrayVar(&checkout.Paths, "path", nil, "`folder`, or glob of folders, to read below DIR; repeatable (default: DIR)")
	cmd.Flags().StringVar(&checkout.Reference, "reference", "", "directory that holds extra-manifest and source-crs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		checkout.Dir = args[0]
		// The work changes nothing and cannot be cancelled, so a signal abandons it.
		done := make(chan error, 1)
		go func() { done <- work(checkout) }()
		select {
		case err := <-done:
			return err
		case <-cmd.Context().Done():
			return cmd.Context().Err()
		}
	}
	return cmd
}
