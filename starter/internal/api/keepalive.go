package api

import (
	"encoding/json"
	"io"
	"net/http"
	"time"
)

// longestSilence is below the 30 seconds after which OpenShift's router cuts a request that has got no byte.
const longestSilence = 20 * time.Second

// keepAlive begins a late answer as a 200, and sends spaces, which JSON allows before a value. Nothing else
// may use w until stop, which reports whether the answer has begun. An interim 102 would keep the status open,
// but common proxies and clients take that for the answer.
func keepAlive(w http.ResponseWriter) (stop func() (begun bool)) {
	done, result := make(chan struct{}), make(chan bool, 1)
	go func() {
		for begun := false; ; begun = true {
			select {
			case <-done:
				result <- begun
				return
			case <-time.After(longestSilence):
			}
			if !begun {
				// nginx would hold the spaces back from a load balancer before it.
				w.Header().Set("X-Accel-Buffering", "no")
				beginJSON(w, http.StatusOK)
			}
			// A failure means that the caller has gone, which ends the request's context.
			_, _ = io.WriteString(w, " ")
			_ = http.NewResponseController(w).Flush()
		}
	}()
	return func() bool {
		close(done)
		return <-result
	}
}

// lateError is an ErrorBody with the status that it was too late to send.
type lateError struct {
	ErrorBody
	Status int `json:"status"`
}

// finishLate ends an answer that keepAlive has begun. After an error it breaks the connection, so that
// no client takes the 200 for a success.
func finishLate[Reply any](w http.ResponseWriter, reply Reply, err error) {
	if err == nil {
		_ = json.NewEncoder(w).Encode(reply)
		return
	}
	status, message := explain(err)
	_ = json.NewEncoder(w).Encode(lateError{ErrorBody{message}, status})
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}
