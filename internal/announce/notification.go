package announce

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// event is a reason to call a person.
type event string

const (
	eventFailed             event = "Failed"
	eventStalled            event = "Stalled"
	eventPendingDeprovision event = "PendingDeprovision"
)

var events = []event{eventFailed, eventStalled, eventPendingDeprovision}

// notification is the body of a request to the webhook.
type notification struct {
	// ID stays the same when a request is repeated.
	ID     string `json:"id"`
	Source string `json:"source"`
	// Text is what a chat shows.
	Text   string `json:"text"`
	Events news   `json:"events"`
}

// news has one group for each event that occurred.
type news []group

type group struct {
	Event event `json:"event"`
	Count int   `json:"count"`
	// Items are the first contract.MaxListed.
	Items []item `json:"items"`
}

// item is a unit, an upgrade, a rollout or an outage.
type item struct {
	contract.UnitID
	Repo    string    `json:"repo,omitempty"`
	Phase   string    `json:"phase"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	Commit  string    `json:"commit,omitempty"`
}

// with returns the sum of two pieces of news.
func (n news) with(more news) (sum news) {
	for _, event := range events {
		total := group{Event: event}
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

// chatText keeps a hub's or a user's words from becoming a link or a mention in a chat.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")

func (n news) text(source string) string {
	const shown = 5
	headings := map[event]string{
		eventFailed: "failed", eventStalled: "stalled", eventPendingDeprovision: "gone from Git, with nothing deleted",
	}
	var lines []string
	for _, g := range n {
		if heading, ok := map[event]string{eventOutage: "outage", eventOutageEnded: "outage ended"}[g.Event]; ok {
			for _, item := range g.Items {
				lines = append(lines, fmt.Sprintf("%s: %s (%s): %s", source, heading, item.Name, item.Message))
			}
			continue
		}
		lines = append(lines, fmt.Sprintf("%s: %d %s", source, g.Count, headings[g.Event]))
		for _, item := range g.Items[:min(len(g.Items), shown)] {
			lines = append(lines, "• "+oneLine(item.String()+": "+item.Message, 2*maxMessage))
		}
		if g.Count > shown {
			lines = append(lines, fmt.Sprintf("• and %d more", g.Count-shown))
		}
	}
	return chatText.Replace(strings.Join(lines, "\n"))
}

// oneLine returns a text with no line breaks, in at most the given number of bytes.
func oneLine(text string, longest int) string {
	if text = strings.Join(strings.Fields(text), " "); len(text) <= longest {
		return text
	}
	return contract.ClipTo(text, longest-len("…"))
}
