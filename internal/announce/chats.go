package announce

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The formats of a notification. Mattermost takes FormatJSON, and shows its text.
const (
	FormatJSON       = "json"
	FormatSlack      = "slack"
	FormatGoogleChat = "google-chat"
	FormatDiscord    = "discord"
	FormatTeams      = "teams"
)

// Formats lists them.
var Formats = []string{FormatJSON, FormatSlack, FormatGoogleChat, FormatDiscord, FormatTeams}

// maxChatText is Discord's limit on a message, the lowest of these chats'. It holds for Slack's format there too.
const maxChatText = 2000

// ChosenFormat returns Format, or else the one that the URL shows.
func (n Notify) ChosenFormat() string {
	u, ok := webURL(n.URL)
	if n.Format != "" || !ok {
		return n.Format
	}
	within := func(domains ...string) bool {
		return slices.ContainsFunc(domains, func(domain string) bool {
			return strings.HasSuffix("."+strings.ToLower(u.Hostname()), "."+domain)
		})
	}
	switch {
	case within("hooks.slack.com", "hooks.slack-gov.com"):
		return FormatSlack
	case within("chat.googleapis.com"):
		return FormatGoogleChat
	// Below /slack Discord imitates Slack.
	case within("discord.com", "discordapp.com") && strings.HasSuffix(u.Path, "/slack"):
		return FormatSlack
	case within("discord.com", "discordapp.com"):
		return FormatDiscord
	case within("logic.azure.com", "logic.azure.us", "api.powerplatform.com"):
		return FormatTeams
	default:
		return FormatJSON
	}
}

// Both keep a hub's or a user's words from becoming a link or a mention. Only Slack and its like decode entities.
var (
	withEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")
	withBreaks   = strings.NewReplacer("<", "<\u200b", "@", "@\u200b", "](", "]\u200b(")
)

type textBody struct {
	Text string `json:"text"`
}

type discordBody struct {
	Content string `json:"content"`
}

// teamsBody keeps the usual fields, since its URL may as well be that of a Logic App that reads them.
type teamsBody struct {
	wire.Notification
	Type        string            `json:"type"`
	Attachments []teamsAttachment `json:"attachments"`
}

type teamsAttachment struct {
	ContentType string      `json:"contentType"`
	Content     cardElement `json:"content"`
}

// cardElement is an Adaptive Card, or a part of one.
type cardElement struct {
	Type    string        `json:"type"`
	Version string        `json:"version,omitempty"`
	Body    []cardElement `json:"body,omitempty"`
	Inlines []cardElement `json:"inlines,omitempty"`
	Text    string        `json:"text,omitempty"`
}

// cardOf uses TextRun, which unlike TextBlock is not read as Markdown.
func cardOf(text string) cardElement {
	card := cardElement{Type: "AdaptiveCard", Version: "1.2"}
	for line := range strings.SplitSeq(text, "\n") {
		card.Body = append(card.Body, cardElement{Type: "RichTextBlock", Inlines: []cardElement{{Type: "TextRun", Text: line}}})
	}
	return card
}

// encode returns a notification's body in a format.
func encode(format string, n wire.Notification) ([]byte, error) {
	n.Text = withEntities.Replace(textOf(n.Events, n.Source, mostShown))
	switch format {
	case FormatSlack:
		return json.Marshal(textBody{fitted(n, withEntities)})
	case FormatGoogleChat:
		return json.Marshal(textBody{fitted(n, withBreaks)})
	case FormatDiscord:
		return json.Marshal(discordBody{fitted(n, withBreaks)})
	case FormatTeams:
		card := cardOf(fitted(n, strings.NewReplacer()))
		return json.Marshal(teamsBody{n, "message", []teamsAttachment{{"application/vnd.microsoft.card.adaptive", card}}})
	default:
		return json.Marshal(n)
	}
}

// fitted returns a text of at most maxChatText bytes. It shows fewer items before it cuts, so that every count stays.
func fitted(n wire.Notification, disarm *strings.Replacer) (text string) {
	for shown := mostShown; shown >= 0; shown-- {
		if text = disarm.Replace(textOf(n.Events, n.Source, shown)); len(text) <= maxChatText {
			return text
		}
	}
	return contract.ClipTo(text, maxChatText-len("…"))
}
