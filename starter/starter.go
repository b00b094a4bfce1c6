// Package starter holds the ways into ztpflow: a Go client, the Git webhook and the HTTP API.
package starter

import (
	"context"
	_ "embed"
	"net/http"

	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/starter/internal/api"
	"github.com/ztpflow/ztpflow/starter/internal/fleet"
)

type (
	// Client reads and commands ztpflow's workflows. It is safe for concurrent use.
	Client = fleet.Client
	// Filter narrows a list or a report. A field left empty matches every unit.
	Filter = fleet.Filter
	// Observer answers as a Client does, from comparisons and with no Temporal.
	Observer = fleet.Observer
	// Comparisons are what a server that only observes knows. A *worker.Observer has them.
	Comparisons = fleet.Comparisons
	// Guarded is a Client for pages behind the API, which shows each caller only what their roles allow.
	Guarded = fleet.Guarded
	// HandlerOptions configure the HTTP handlers.
	HandlerOptions = api.Options
)

// The kinds of error that a Client returns. Test for them with errors.Is.
var (
	// ErrNotFound means that no such unit or repository exists.
	ErrNotFound = fleet.ErrNotFound
	// ErrRefused means that a workflow declined a command. The error's text is its reason.
	ErrRefused = fleet.ErrRefused
	// ErrInvalid means that a request is malformed.
	ErrInvalid = fleet.ErrInvalid
	// ErrForbidden means that the caller of the API lacks a role.
	ErrForbidden = fleet.ErrForbidden
	// ErrOutage means that no workflow can answer now. The error's text names the outage. A command may still take effect.
	ErrOutage = fleet.ErrOutage
)

//go:embed openapi.yaml
var openAPIFile []byte

// NewClient returns a client that works in the namespace of the given Temporal client.
func NewClient(temporal client.Client) *Client { return fleet.NewClient(temporal) }

// OnHub limits the calls about a policy set, or resources, to the named hub.
func OnHub(ctx context.Context, name string) context.Context { return fleet.OnHub(ctx, name) }

// NewObserver returns an observer of the comparisons.
func NewObserver(comparisons Comparisons) *Observer { return fleet.NewObserver(comparisons) }

// NewHandler serves the API, the pages, the metrics, the webhook and the health routes.
func NewHandler(c *Client, options HandlerOptions) http.Handler {
	c = fleet.WithKeys(c, options.ApprovalKeys)
	return api.Server{Options: options, State: Guarded{Client: c}, Client: c, OpenAPI: openAPIFile}.Handler()
}

// NewWebhookHandler serves only the webhook and the health routes. It may listen on any address.
func NewWebhookHandler(c *Client, options HandlerOptions) http.Handler {
	return api.Server{Options: options, Client: c}.OpenHandler()
}

// NewObserverHandler serves the routes that read units and repositories, and refuses every command.
func NewObserverHandler(o *Observer, options HandlerOptions) http.Handler {
	return api.Server{Options: options, State: o, OpenAPI: openAPIFile}.Handler()
}
