package embedded

import (
	"io"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/csrf"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/localuser"
)

// serveUI assembles Temporal's UI from its routes. The stock server ends the process when it
// cannot listen, and answers to any host name, which would let a web page send signals.
func serveUI(listener net.Listener, temporalAddress string, options Options) (stop func() error, err error) {
	provider, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress: temporalAddress,
		DefaultNamespace:    options.Namespace,
		EnableUI:            true,
		DisableNewsFetch:    true,
		CORS:                config.CORS{CookieInsecure: true},
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}
	router := echo.New()
	// It would print to standard output whenever a browser leaves a page.
	router.Logger.SetOutput(io.Discard)
	if !options.AnyLocalUser {
		// To Temporal, whatever the UI passes on comes from this process.
		router.Pre(ownUserOnly)
	}
	router.Pre(localOnly, route.PublicPath(""))
	router.Use(middleware.Recover(), middleware.Secure(), csrf.EnsureTokenCookie(false),
		middleware.CSRFWithConfig(csrf.MiddlewareConfig(provider, false)))
	if err := route.SetAPIRoutes(router, provider, nil); err != nil {
		return nil, err
	}
	if err := route.SetUIRoutes(router, "", assets, provider); err != nil {
		return nil, err
	}
	route.SetRenderRoute(router, "/")

	server := &http.Server{Handler: router, ReadHeaderTimeout: 10 * time.Second, ConnContext: localuser.ConnContext}
	// Serve retries failed accepts, and returns only once it is closed.
	go func() { _ = server.Serve(listener) }()
	return server.Close, nil
}

func ownUserOnly(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if err := localuser.CheckRequest(c.Request()); err != nil {
			c.Response().Header().Set("Connection", "close")
			return echo.NewHTTPError(http.StatusForbidden, err.Error()+otherUserRemedy)
		}
		return next(c)
	}
}

func localOnly(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := auth.CheckHost(c.Request())
		// A link from elsewhere may open a page.
		if err == nil && c.Request().Method != http.MethodGet {
			err = auth.CheckOrigin(c.Request())
		}
		if err != nil {
			return echo.NewHTTPError(http.StatusForbidden, err.Error())
		}
		return next(c)
	}
}
