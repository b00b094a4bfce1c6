package starter

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	webhookSecret = "correct horse"
	deliver       = "POST /webhooks/git"
	push          = `{"ref":"a b+c"}`
)

func sign(algorithm func() hash.Hash, secret, body string) string {
	mac := hmac.New(algorithm, []byte(secret))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

type delivery struct {
	body    string
	headers []string
}

func hostsDeliveries(secret string) map[string]delivery {
	const asForm = "Content-Type: application/x-www-form-urlencoded; charset=utf-8"
	form := url.Values{"payload": {push}}.Encode()
	ofPush := sign(sha256.New, secret, push)
	return map[string]delivery{
		"GitHub":       {push, []string{"X-Hub-Signature-256: sha256=" + ofPush, "X-Hub-Signature: sha1=" + sign(sha1.New, secret, push)}},
		"GitHub, form": {form, []string{asForm, "X-Hub-Signature-256: sha256=" + sign(sha256.New, secret, form)}},
		"GitLab":       {push, []string{"X-Gitlab-Token: " + secret}},
		"Gitea":        {push, []string{"X-Gitea-Signature: " + ofPush}},
		"Gitea, form":  {form, []string{asForm, "X-Gitea-Signature: " + ofPush}},
		"Forgejo":      {push, []string{"X-Forgejo-Signature: " + ofPush}},
		"Bitbucket":    {push, []string{"X-Hub-Signature: sha256=" + ofPush}},
	}
}

// deliverTo sends one delivery, and returns the status and the signals that followed.
func deliverTo(t *testing.T, secret string, body io.Reader, headers ...string) (status int, signals []string) {
	synctest.Test(t, func(t *testing.T) {
		fake := &fakeTemporal{}
		handler := NewHandler(NewClient(fake), HandlerOptions{Repos: []string{"main"}, WebhookSecret: secret})
		status, _ = exchange(t, handler, deliver, body, append(headers, "Host: ztpflow.example.com")...)
		time.Sleep(time.Minute) // The clock is synctest's.
		signals = fake.recorded()
	})
	return status, signals
}

func TestEachHostsProofCausesASync(t *testing.T) {
	for host, d := range hostsDeliveries(webhookSecret) {
		status, signals := deliverTo(t, webhookSecret, strings.NewReader(d.body), d.headers...)
		require.Equal(t, http.StatusAccepted, status, host)
		require.Equal(t, []string{"signal repo/main sync null"}, signals, host)
	}
}

func TestGitLabsSigningTokenCoversIDAndBody(t *testing.T) {
	const secret, signature = "whsec_a2V5LW9mLW91ci1vd24=", "Webhook-Signature: v1,AAAA v1,UJ21KsYsmp6YPZySRhY3TSIfeCr82vzTwxzEB950p7w="
	for id, want := range map[string]int{"id-1": http.StatusAccepted, "id-2": http.StatusUnauthorized} {
		status, _ := deliverTo(t, secret, strings.NewReader(push), signature, "Webhook-Id: "+id, "Webhook-Timestamp: 1700000000")
		require.Equal(t, want, status)
	}
}

func TestUnprovenDeliveriesCauseNothing(t *testing.T) {
	deliveries := hostsDeliveries("correct hors")
	deliveries["no proof"] = delivery{push, nil}
	deliveries["an empty signature"] = delivery{push, []string{"X-Hub-Signature-256: sha256=", "X-Gitlab-Token: "}}
	deliveries["only SHA-1"] = delivery{push, []string{"X-Hub-Signature: sha1=" + sign(sha1.New, webhookSecret, push)}}
	deliveries["another body"] = delivery{push + " ", []string{"X-Gitea-Signature: " + sign(sha256.New, webhookSecret, push)}}
	deliveries["an empty body's signature"] = delivery{push, []string{"X-Gitea-Signature: " + sign(sha256.New, webhookSecret, "")}}
	for name, d := range deliveries {
		status, signals := deliverTo(t, webhookSecret, strings.NewReader(d.body), d.headers...)
		require.Equal(t, http.StatusUnauthorized, status, name)
		require.Empty(t, signals, name)
	}
}

func TestWithoutASecretThereIsNoWebhook(t *testing.T) {
	for host, d := range hostsDeliveries("") {
		status, signals := deliverTo(t, "", strings.NewReader(d.body), d.headers...)
		require.Equal(t, http.StatusNotFound, status, host)
		require.Empty(t, signals, host)
	}
}

func TestDeliveryPastTheLimitIsRefused(t *testing.T) {
	large := strings.Repeat("x", 25<<20+1)
	for name, body := range map[string]io.Reader{"stated": strings.NewReader(large), "chunked": io.MultiReader(strings.NewReader(large))} {
		status, signals := deliverTo(t, webhookSecret, body, "X-Gitlab-Token: "+webhookSecret)
		require.Equal(t, http.StatusRequestEntityTooLarge, status, name)
		require.Empty(t, signals, name)
	}
}

func TestFloodIsAnsweredWhileTemporalHangsAndMakesTwoSignals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		fake := &fakeTemporal{onSignal: func() { <-release }}
		handler := fake.api()
		for range 100 {
			status, _ := exchange(t, handler, deliver, nil, "X-Gitlab-Token: "+webhookSecret)
			require.Equal(t, http.StatusAccepted, status)
			synctest.Wait()
		}
		close(release)
		time.Sleep(time.Minute) // The clock is synctest's.
		require.Len(t, fake.recorded(), 2)
	})
}

func TestAFloodIsPassedOnAtItsStartAndAfterItsEnd(t *testing.T) {
	for length, want := range map[time.Duration]int{time.Second: 2, 9 * time.Second: 2, 35 * time.Second: 5} {
		synctest.Test(t, func(t *testing.T) {
			signalled := make(chan time.Time, 1000)
			handler, start := (&fakeTemporal{onSignal: func() { signalled <- time.Now() }}).api(), time.Now()
			var last time.Time
			for ; time.Since(start) < length; time.Sleep(30 * time.Millisecond) { // The clock is synctest's.
				exchange(t, handler, deliver, nil, "X-Gitlab-Token: "+webhookSecret)
				last = time.Now()
			}
			time.Sleep(time.Minute)
			require.Len(t, signalled, want, length)
			require.Equal(t, start, <-signalled)
			for len(signalled) > 1 {
				<-signalled
			}
			require.Equal(t, last.Add(time.Second/2), <-signalled)
		})
	}
}
