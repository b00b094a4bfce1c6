package announce

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// sumOf returns the sum of two pieces of news.
func sumOf(n, more wire.News) (sum wire.News) {
	for _, event := range []wire.NewsEvent{wire.EventFailed, wire.EventStalled, wire.EventPendingDeprovision, wire.EventPendingMove} {
		total := wire.NewsGroup{Event: event}
		for _, g := range slices.Concat(n, more) {
			if g.Event == event {
				total.Count += g.Count
				total.Items = contract.Listed(append(total.Items, g.Items...))
			}
		}
		if total.Count > 0 {
			sum = append(sum, total)
		}
	}
	return sum
}

// mostShown is how many items of each event a text names.
const mostShown = 5

func textOf(n wire.News, source string, shown int) string {
	headings := map[wire.NewsEvent]string{
		wire.EventFailed: "failed", wire.EventStalled: "stalled", wire.EventPendingDeprovision: "gone from Git, with nothing deleted",
		wire.EventPendingMove: "under another hub in Git, and not moved",
		wire.EventOutage:      "outage", wire.EventOutageEnded: "outage ended",
	}
	var lines []string
	for _, g := range n {
		if len(g.Items) > 0 && (g.Event == wire.EventOutage || g.Event == wire.EventOutageEnded) {
			for _, item := range g.Items {
				lines = append(lines, fmt.Sprintf("%s: %s (%s): %s", source, headings[g.Event], item.Name, item.Message))
			}
			continue
		}
		lines = append(lines, fmt.Sprintf("%s: %d %s", source, g.Count, headings[g.Event]))
		for _, item := range g.Items[:min(len(g.Items), shown)] {
			lines = append(lines, "• "+oneLine(item.String()+": "+item.Message, 2*maxMessage))
		}
		if named := min(len(g.Items), shown); named > 0 && g.Count > named {
			lines = append(lines, fmt.Sprintf("• and %d more", g.Count-named))
		}
	}
	return strings.Join(lines, "\n")
}

// oneLine returns a text with no line breaks, in at most the given number of bytes.
func oneLine(text string, longest int) string {
	if text = strings.Join(strings.Fields(text), " "); len(text) <= longest {
		return text
	}
	return contract.ClipTo(text, longest-len("…"))
}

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

func (n Notify) send(ctx context.Context, news wire.Notification) error {
	body, err := encode(n.ChosenFormat(), news)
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
