package web

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/cached"
)

// ByReach is New for a fleet whose answers depend on who asks. Pages share what they have read, so
// only callers who may view the same sites share pages.
func ByReach(fleet Fleet, options Options) http.Handler {
	whole := New(fleet, options)
	var narrowed cached.TTL[http.Handler]
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := whole
		if reach := auth.ReachOf(r.Context(), contract.RoleView); !reach.Everywhere {
			// A caller also sees the rollouts that they have started, and that have no sites yet.
			key := fmt.Sprintf("%q %q", auth.CallerOf(r.Context()).Name, reach.Selectors)
			own, err := narrowed.Get(r.Context(), key, time.Hour, func(context.Context) (http.Handler, error) {
				return New(fleet, options), nil
			})
			if handler = own; err != nil {
				return // The caller has gone.
			}
		}
		handler.ServeHTTP(w, r)
	})
}
