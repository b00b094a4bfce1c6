package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/starter/internal/fleet"
)

// explain returns the HTTP status and the message for an error.
func explain(err error) (status int, message string) {
	switch {
	case errors.Is(err, fleet.ErrInvalid):
		return http.StatusBadRequest, err.Error()
	case errors.Is(err, fleet.ErrNotFound):
		return http.StatusNotFound, err.Error()
	case errors.Is(err, fleet.ErrForbidden):
		return http.StatusForbidden, err.Error()
	case errors.Is(err, fleet.ErrRefused):
		return http.StatusConflict, err.Error()
	case errors.Is(err, fleet.ErrOutage):
		return http.StatusServiceUnavailable, err.Error()
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge, err.Error()
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, new(*serviceerror.DeadlineExceeded)),
		errors.As(err, new(*client.WorkflowUpdateServiceTimeoutOrCanceledError)):
		return http.StatusGatewayTimeout, "the workflow did not answer in time, and may still act; " +
			"check that a worker is running, and read the status before you try again"
	case errors.Is(err, context.Canceled), errors.As(err, new(*serviceerror.Canceled)):
		return http.StatusServiceUnavailable, "the server is stopping; try again when it is back"
	case errors.As(err, new(*serviceerror.Unavailable)), errors.As(err, new(*serviceerror.ResourceExhausted)),
		errors.As(err, new(*serviceerror.WorkflowNotReady)), errors.As(err, new(*serviceerror.FailedPrecondition)):
		return http.StatusServiceUnavailable, fmt.Sprintf("Temporal cannot answer now: %v; try again", err)
	default:
		return http.StatusInternalServerError, fmt.Sprintf("%v; see the server's log and the Temporal UI", err)
	}
}

// ErrorBody is that of every error.
type ErrorBody struct {
	Error string `json:"error"`
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, ErrorBody{message})
}

func beginJSON(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	beginJSON(w, status)
	// A failed write means that the caller has gone.
	_ = json.NewEncoder(w).Encode(body)
}

// StatusBody is the answer of a probe and of the webhook.
type StatusBody struct {
	Status string `json:"status"`
}

func writeOK(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, StatusBody{"ok"}) }
