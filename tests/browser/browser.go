// Package browser drives headless Chromium for the tests of the pages.
package browser

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/tests/need"
)

// waitLimit only ends a test that would otherwise hang.
const waitLimit = 3 * time.Minute

// Tab is a page in a browser of its own. The test fails if a script throws, or if the page
// goes against its content policy.
type Tab struct {
	t   testing.TB
	ctx context.Context

	mu     sync.Mutex
	faults []string
}

// Open starts a browser that can reach only this machine, and ends it with the test. It trusts the certificates.
func Open(t testing.TB, trusted ...*x509.Certificate) *Tab {
	t.Helper()
	var keys []string
	for _, certificate := range trusted {
		sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
		keys = append(keys, base64.StdEncoding.EncodeToString(sum[:]))
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(need.Program(t, "chromium")), chromedp.DisableGPU, chromedp.WSURLReadTimeout(waitLimit),
		chromedp.WindowSize(1360, 900), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.Flag("ignore-certificate-errors-spki-list", strings.Join(keys, ",")),
		// As root it does not start with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, endBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, endTab := chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {}))
	tab := &Tab{t: t, ctx: ctx}
	t.Cleanup(func() {
		endTab()
		endBrowser()
		tab.mu.Lock()
		defer tab.mu.Unlock()
		require.Empty(t, tab.faults)
	})
	chromedp.ListenTarget(ctx, tab.note)
	require.NoError(t, chromedp.Run(ctx))
	return tab
}

func (b *Tab) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, e.ExceptionDetails.Error())
	case *log.EventEntryAdded:
		if e.Entry.Source == log.SourceSecurity {
			b.faults = append(b.faults, e.Entry.Text)
		}
	}
}

func (b *Tab) try(actions ...chromedp.Action) error {
	ctx, cancel := context.WithTimeout(b.ctx, waitLimit)
	defer cancel()
	return chromedp.Run(ctx, actions...)
}

// Go loads a URL.
func (b *Tab) Go(url string) {
	b.t.Helper()
	require.NoError(b.t, b.try(chromedp.Navigate(url)))
}

// Screen sets the size of the window, and the scheme "light" or "dark".
func (b *Tab) Screen(width, height int64, scheme string) {
	b.t.Helper()
	require.NoError(b.t, b.try(chromedp.EmulateViewport(width, height),
		emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}})))
}

// Eval returns the value of a script, which may be a promise.
func Eval[T any](b *Tab, script string) (value T) {
	b.t.Helper()
	awaitPromise := func(p *runtime.EvaluateParams) *runtime.EvaluateParams { return p.WithAwaitPromise(true) }
	require.NoError(b.t, b.try(chromedp.Evaluate(script, &value, awaitPromise)), script)
	return value
}

// Await waits until a script is true. The page may be replaced meanwhile.
func (b *Tab) Await(script string) {
	b.t.Helper()
	for giveUp := time.Now().Add(waitLimit); time.Now().Before(giveUp); <-time.After(25 * time.Millisecond) {
		var holds bool
		if b.try(chromedp.Evaluate("document.readyState === 'complete' && !!("+script+")", &holds)) == nil && holds {
			return
		}
	}
	b.t.Fatalf("never true: %s\nthe page says:\n%s", script, b.Text("body"))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // Every string can be encoded.
	return string(quoted)
}

func textOf(selector string) string {
	visible := fmt.Sprintf(`[...document.querySelectorAll(%s)].filter(e => e.checkVisibility())`, quote(selector))
	return visible + `.map(e => e.innerText.replace(/\s+/g, ' ').trim())`
}

// Texts returns what a reader sees in each element that matches, on one line.
func (b *Tab) Texts(selector string) []string {
	b.t.Helper()
	return Eval[[]string](b, textOf(selector))
}

// Text is Texts, joined.
func (b *Tab) Text(selector string) string {
	b.t.Helper()
	return strings.Join(b.Texts(selector), "\n")
}

// AwaitText waits until an element that matches shows the text.
func (b *Tab) AwaitText(selector, text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("%s.some(text => text.includes(%s))", textOf(selector), quote(text)))
}

// Click clicks the middle of the first element that matches, with the mouse.
func (b *Tab) Click(selector string) {
	b.t.Helper()
	element := "document.querySelector(" + quote(selector) + ")"
	b.Await(element)
	const middle = `e => {
		e.scrollIntoView({block: 'center'})
		const r = e.getClientRects()[0]
		return [r.x + r.width/2, r.y + r.height/2]
	}`
	at := Eval[[2]float64](b, "("+middle+")("+element+")")
	require.NoError(b.t, b.try(chromedp.MouseClickXY(at[0], at[1])))
}

// Follow opens the first link that matches. Unlike Click it cannot miss one that an update moves.
func (b *Tab) Follow(selector string) {
	b.t.Helper()
	element := "document.querySelector(" + quote(selector) + ")"
	b.Await(element)
	b.Go(Eval[string](b, element+".href"))
}

// Press types on the keyboard. The package chromedp/kb names the keys that are no letters.
func (b *Tab) Press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		// As an event of its own, the character would be typed even where the page has taken the key.
		if char := events[1]; char.Type == input.KeyChar {
			events[0].Text = char.Text
			events = slices.Delete(events, 1, 2)
		}
		for _, event := range events {
			require.NoError(b.t, b.try(event))
		}
	}
}

// Screenshot saves what the window shows as a PNG file.
func (b *Tab) Screenshot(path string) {
	b.t.Helper()
	var image []byte
	require.NoError(b.t, b.try(chromedp.CaptureScreenshot(&image)))
	require.NoError(b.t, os.WriteFile(path, image, 0o644))
}
