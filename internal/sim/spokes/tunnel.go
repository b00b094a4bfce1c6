package spokes

import (
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const proxyPrefix = "/cluster-proxy/"

// grant is what a token stands for. Only the system that signed it takes it.
type grant struct {
	account types.NamespacedName
	system  int
}

func (c *cluster) accountOf(token string) (account types.NamespacedName, valid bool) {
	granted, known := c.tokens[token]
	return granted.account, known && granted.system == c.agent.booted.ID
}

// Proxy returns the address of cluster-proxy's user server, and the authority of its certificate.
func (f *Fleet) Proxy() (url string, authority []byte) {
	return "https://" + f.address + strings.TrimSuffix(proxyPrefix, "/"), f.authority
}

// SetTunnel has a spoke dial out to the proxy, or hang up.
func (f *Fleet) SetTunnel(name string, open bool) {
	f.find(name).read(func(c *cluster) { c.tunnel = open })
}

// IssueToken returns a new token of a service account. Its earlier ones still count.
func (f *Fleet) IssueToken(name string, account types.NamespacedName) string {
	token := "sandbox-token-" + rand.Text()
	f.find(name).read(func(c *cluster) {
		if c.tokens == nil {
			c.tokens = map[string]grant{}
		}
		c.tokens[token] = grant{account, c.agent.booted.ID}
	})
	return token
}

// ReviewToken reports whether a spoke takes a token.
func (f *Fleet) ReviewToken(name, token string) (valid bool) {
	f.find(name).read(func(c *cluster) { _, valid = c.accountOf(token) })
	return valid
}

// RevokeTokens ends every token of the service accounts with a name.
func (f *Fleet) RevokeTokens(name, account string) {
	f.find(name).read(func(c *cluster) {
		maps.DeleteFunc(c.tokens, func(_ string, g grant) bool { return g.account.Name == account })
	})
}

// fromHub reports whether a request needs a route from the hub to the spoke.
func fromHub(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, addressPrefix) }

func (f *Fleet) serveProxy(w http.ResponseWriter, r *http.Request) {
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, proxyPrefix), "/")
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPatch))
	s, reply := f.find(name), hangUp
	switch {
	case err != nil:
	case r.Method == http.MethodGet:
		s.read(func(c *cluster) { reply = c.answerTunnel(r, path, nil) })
	default:
		s.change(func(c *cluster) { reply = c.answerTunnel(r, path, body) })
	}
	if reply.code == hangUp.code {
		http.Error(w, "No agent available", http.StatusBadGateway)
		return
	}
	w.Header().Set("Audit-Id", rand.Text())
	w.Header().Set("Content-Type", reply.contentType)
	w.WriteHeader(reply.code)
	_, _ = w.Write(reply.body)
}

func (c *cluster) answerTunnel(r *http.Request, path string, body []byte) answer {
	account, known := c.accountOf(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	switch {
	case !c.tunnel || !c.heard() || c.offline || c.outage > 0:
		return hangUp
	case !known:
		return failure(http.StatusUnauthorized, metav1.StatusReasonUnauthorized, "Unauthorized")
	}
	rights, namespace := c.rightsFor(r, path, body)
	rules := c.rulesOf(account, namespace)
	for _, needed := range rights {
		if !needed.grantedBy(rules) {
			user := "system:serviceaccount:" + account.Namespace + ":" + account.Name
			return failure(http.StatusForbidden, metav1.StatusReasonForbidden, needed.denial(user))
		}
	}
	return c.answer(r, path, body)
}
