package announce

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"

	"go.uber.org/zap"
)

func (n Notify) endpoint() endpoint { return endpoint{"the notification webhook", n.CAFile} }

// Check does not reach the webhook, and passes if there is none.
func (n Notify) Check() error {
	if n.URL == "" {
		return nil
	}
	if _, ok := webURL(n.URL); !ok {
		return errors.New("this is not an http or https URL")
	}
	_, err := n.endpoint().client()
	return err
}

func (n Notify) send(ctx context.Context, news notification) error {
	body, err := json.Marshal(news)
	if err != nil {
		return err
	}
	header := http.Header{"Idempotency-Key": {news.ID}}
	if n.Secret != "" {
		mac := hmac.New(sha256.New, []byte(n.Secret))
		mac.Write(body)
		header.Set("X-Ztpflow-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	return n.endpoint().post(ctx, n.URL, header, body)
}

func (a *announcer) notify(ctx context.Context, n notification) error {
	if a.URL == "" {
		return errors.New("this worker has no ZTPFLOW_NOTIFY_URL; give every worker the same settings")
	}
	n.Source, n.Text = a.Source, n.Events.text(a.Source)
	err := a.send(ctx, n)
	if a.notified(err); err == nil {
		a.Log.Info("notified the webhook", zap.String("id", n.ID))
	}
	return err
}
