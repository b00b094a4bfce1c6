package web

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/starter"
)

//go:embed templates assets
var files embed.FS

// templates are parsed on first use, which spares every other command.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
})

// contentPolicy lets a page load and reach nothing but this server, and run no script that is in its text.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const (
	// pageTimeout is how long a page waits for what it is about, and asideTimeout for the rest.
	pageTimeout  = 15 * time.Second
	asideTimeout = 2 * time.Second
	// aged is the age from which a page gives its time in place of "Live", and outdated that at which it warns.
	aged     = 5 * time.Second
	outdated = time.Minute
)

// page is what the layout shows.
type page struct {
	Title string
	// Section is the path of the navigation's current link.
	Section string
	// Warning says why the page may be behind.
	Warning string
	// AsOf is set if what the page shows is not live.
	AsOf time.Time
	// Outages are on every page.
	Outages []contract.Outage
	// Still is set on a page that must not change while it is read.
	Still bool
	Main  template.HTML
	// Caller is who has signed in, and empty on a server with no authentication.
	Caller string

	status int
	err    error
}

func render[T any](name string, data T) (template.HTML, error) {
	var text strings.Builder
	err := templates().ExecuteTemplate(&text, name+".html", data)
	return template.HTML(text.String()), err
}

// show makes a page of the named template.
func show[T any](name, section, title string, data T) page {
	main, err := render(name, data)
	return page{Title: title, Section: section, Main: main, status: http.StatusOK, err: err}
}

// showList makes the page of a section. On a server that has no such list, it is empty.
func showList[T any](name, title string, list cached.Reading[[]T], order func(a, b T) int) page {
	if list.Absent {
		return show(name, "/"+name, title, list.Value)
	} else if !list.Known() {
		return failed(list.Err)
	}
	return show(name, "/"+name, title, slices.SortedStableFunc(slices.Values(list.Value), order)).asOf(list.At, list.Err)
}

// asOf warns if the reading that a page shows is behind.
func (p page) asOf(at time.Time, err error) page {
	if time.Since(at) > aged {
		p.AsOf = at
	}
	if err == nil && time.Since(at) > outdated {
		err = cached.ErrSlow
	}
	if err != nil {
		p.Warning = fmt.Sprintf("This page shows how things stood at %s. Reading them again gave: %s.", exactTime(at), brief(err))
	}
	return p
}

// failure is a page that says what went wrong, and what to do next.
func failure(status int, title, cause, next string) page {
	p := show("failure", "", title, struct{ Title, Cause, Next string }{title, cause, next})
	p.status = status
	return p
}

var errOutage = errors.New("see the outage above")

// explained puts an outage, which the page names anyway, in the place of whatever error it has led to.
func explained[V any](reading cached.Reading[V], outages []contract.Outage) cached.Reading[V] {
	if reading.Err != nil && !reading.Absent && contract.Unverified(outages) {
		reading.Err = errOutage
	}
	return reading
}

func onlyObserves() page {
	return failure(http.StatusNotFound, "This server only observes", "It changes nothing on the hub.",
		"Use a server that runs without --observe.")
}

func noSuchPage(*http.Request) page {
	return failure(http.StatusNotFound, "No such page", "There is no page at this address.", "The API is under /api/v1.")
}

// failed is the page of something that could not be read. It goes on asking, like any other.
func failed(err error) page {
	switch {
	case errors.Is(err, starter.ErrNotFound):
		return failure(http.StatusNotFound, "Not found", err.Error(), "If you have just pushed it, it shows after the next sync.")
	case errors.Is(err, starter.ErrForbidden):
		return failure(http.StatusForbidden, "Not allowed", err.Error(), "")
	case errors.Is(err, starter.ErrInvalid):
		return failure(http.StatusBadRequest, "Not a valid address", err.Error(), "")
	default:
		return failure(http.StatusServiceUnavailable, "Cannot read the fleet", brief(err),
			"This page keeps trying. If it lasts, check that Temporal and a worker are running, and see the server's log.")
	}
}

func (p *pages) serve(build func(*http.Request) page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTimeout)
		defer cancel()
		built := build(r.WithContext(ctx))
		built.Outages = p.outages(r.Context())
		built.Caller = auth.CallerOf(ctx).Name
		var body bytes.Buffer
		if err := errors.Join(built.err, templates().ExecuteTemplate(&body, "layout.html", built)); err != nil {
			p.Log.Error("cannot render a page", zap.String("path", r.URL.Path), zap.Error(err))
			http.Error(w, "This page cannot be rendered; see the server's log.", http.StatusInternalServerError)
			return
		}
		// Back must not bring a page out of the browser's cache: it may be old, or the last user's.
		w.Header().Set("Cache-Control", "no-store")
		send(w, r, built.status, "text/html; charset=utf-8", body.Bytes())
	}
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	body, err := files.ReadFile("assets/" + r.PathValue("name"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "private, no-cache")
	send(w, r, http.StatusOK, mime.TypeByExtension(path.Ext(r.PathValue("name"))), body)
}

// send costs an open page next to nothing for as long as what it shows stays the same.
func send(w http.ResponseWriter, r *http.Request, status int, contentType string, body []byte) {
	sum := sha256.Sum256(body)
	tag, header := fmt.Sprintf(`W/"%x"`, sum[:12]), w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("ETag", tag)
	header.Add("Vary", "Accept-Encoding")
	if status == http.StatusOK && r.Header.Get("If-None-Match") == tag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	header.Set("Content-Type", contentType)
	// Below, a failed write means that the browser has gone.
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.WriteHeader(status)
		_, _ = w.Write(body)
		return
	}
	header.Set("Content-Encoding", "gzip")
	w.WriteHeader(status)
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	_, _ = zipped.Write(body)
	_ = zipped.Close()
}
