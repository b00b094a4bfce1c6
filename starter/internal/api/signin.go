package api

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/binary"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	signInPath    = "/signin"
	signOutPath   = "/signout"
	sessionCookie = "ztpflow_session"
	// oldTokenCookie is where earlier releases kept the token itself.
	oldTokenCookie = "ztpflow_token"
	// maxSessionToken, once sealed, fits the 4,096 bytes that browsers keep of a cookie.
	maxSessionToken = 3000
)

//go:embed signin.html
var signInText string

var signInPage = template.Must(template.New("").Parse(signInText))

// keepFragment posts the form with the fragment of the link, which no server sees. A browser carries it over the redirect.
const keepFragment template.JS = "document.forms[0].action += location.hash"

var signInPolicy = func() string {
	sum := sha256.Sum256([]byte(keepFragment))
	return "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'; " +
		"script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}()

// writeSignIn answers in place of a page, and leads back to it.
func writeSignIn(w http.ResponseWriter, denied *denial, next string) {
	page := struct {
		Message, Next string
		Script        template.JS
	}{denied.message, next, keepFragment}
	if page.Message == noToken {
		page.Message = ""
	}
	denied.challenge(w)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", signInPolicy)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(denied.status)
	// A failed write means that the caller has gone.
	_ = signInPage.Execute(w, page)
}

func (g guard) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	token, next := strings.TrimSpace(r.PostFormValue("token")), localPath(r.PostFormValue("next"))
	_, denied := g.admit(r, token, toViewPages)
	if denied == nil && len(token) > maxSessionToken {
		denied = &denial{http.StatusBadRequest, "this token is too long for a browser's session; use one of at most 3,000 characters"}
	}
	if denied != nil {
		writeSignIn(w, denied, next)
		return
	}
	http.SetCookie(w, cookieFor(r, sessionCookie, g.sessions.begin(token, time.Now())))
	// http.Redirect would clean the path, and could make another site's address of it.
	w.Header().Set("Location", next)
	w.WriteHeader(http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	removeCookie(w, r, sessionCookie)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func removeCookie(w http.ResponseWriter, r *http.Request, name string) {
	cookie := cookieFor(r, name, "")
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
}

// cookieFor is Lax, since a Strict cookie would not come along with a link in an alert.
func cookieFor(r *http.Request, name, value string) *http.Cookie {
	return &http.Cookie{
		Name: name, Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		// Behind a proxy only the browser knows that it speaks TLS.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

// localPath returns the target if it lies on this server, and the first page if not.
func localPath(target string) string {
	u, err := url.ParseRequestURI(target)
	if err != nil || u.Scheme != "" || strings.HasPrefix(u.RequestURI(), "//") {
		return "/"
	}
	return cmp.Or(u.RequestURI(), "/")
}

// sessionLife is a working day.
const sessionLife = 12 * time.Hour

// sessions seal a token, with the time at which it stops counting, for a browser to keep. Only an API
// process with the key can open that, so replicas share nothing else, and a revoked token ends its sessions.
// The first seals, and all open.
type sessions []cipher.AEAD

// newSessions makes up a key if there is none. The sessions then hold only in this process.
func newSessions(secrets []string) (s sessions) {
	if len(secrets) == 0 {
		secrets = []string{rand.Text()}
	}
	for _, secret := range secrets {
		// These fail only for a key of another size.
		key, _ := hkdf.Key(sha256.New, []byte(secret), nil, "ztpflow browser session", 32)
		block, _ := aes.NewCipher(key)
		sealer, _ := cipher.NewGCMWithRandomNonce(block)
		s = append(s, sealer)
	}
	return s
}

func (s sessions) begin(token string, now time.Time) string {
	content := append(binary.BigEndian.AppendUint64(nil, uint64(now.Add(sessionLife).Unix())), token...)
	return base64.RawURLEncoding.EncodeToString(s[0].Seal(nil, nil, content, nil))
}

// token returns "" for a session that has ended, or that is not ours.
func (s sessions) token(session string, now time.Time) string {
	sealed, err := base64.RawURLEncoding.DecodeString(session)
	if err != nil {
		return ""
	}
	for _, sealer := range s {
		if content, err := sealer.Open(nil, nil, sealed, nil); err == nil && now.Unix() < int64(binary.BigEndian.Uint64(content)) {
			return string(content[8:])
		}
	}
	return ""
}
