package announce

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// field plays a chat that shows one field of at most so many characters. A strict one refuses any other field.
func field(name string, longest int, strict bool) func([]byte) string {
	return func(body []byte) string {
		var fields map[string]any
		_ = json.NewDecoder(bytes.NewReader(body)).Decode(&fields)
		text, _ := fields[name].(string)
		if strict && len(fields) > 1 || utf8.RuneCountInString(text) > longest {
			return ""
		}
		return text
	}
}

// card plays a workflow of Teams, which shows only an Adaptive Card of up to 28 KB.
func card(body []byte) (text string) {
	var message struct {
		Type        string
		Attachments []struct {
			ContentType string
			Content     json.RawMessage
		}
	}
	_ = json.Unmarshal(body, &message)
	for _, attachment := range message.Attachments {
		var content struct {
			Type string
			Body []struct{ Inlines []struct{ Text string } }
		}
		_ = json.Unmarshal(attachment.Content, &content)
		if message.Type != "message" || attachment.ContentType != "application/vnd.microsoft.card.adaptive" ||
			content.Type != "AdaptiveCard" || len(attachment.Content) > 28000 {
			return ""
		}
		for _, block := range content.Body {
			text += block.Inlines[0].Text + "\n"
		}
	}
	return text
}

func TestEachChatShowsTheLargestNotificationWithNoSetting(t *testing.T) {
	var news wire.News
	for _, event := range []wire.NewsEvent{wire.EventFailed, wire.EventStalled, wire.EventPendingDeprovision} {
		group := wire.NewsGroup{Event: event, Count: 300}
		for i := range contract.MaxListed {
			message := "<users/all> @everyone [here](there) " + strings.Repeat("ø", maxMessage)
			group.Items = append(group.Items, wire.NewsItem{UnitID: contract.Site(fmt.Sprint("oslo-", i)), Message: message})
		}
		news = append(news, group)
	}
	for address, shows := range map[string]func([]byte) string{
		"https://hooks.slack.com/services/T0/B0/fake":                          field("text", 40000, false),
		"https://hooks.slack.com/triggers/T0/1/fake":                           field("text", 40000, true),
		"https://chat.example.com/hooks/fake":                                  field("text", 16383, false),
		"https://chat.googleapis.com/v1/spaces/A/messages?key=fake&token=fake": field("text", 4096, true),
		"https://discord.com/api/webhooks/1/fake":                              field("content", 2000, false),
		"https://discord.com/api/webhooks/1/fake/slack":                        field("text", 2000, false),
		"https://prod-1.westeurope.logic.azure.com:443/workflows/1/triggers":   card,
		"https://default1.2.environment.api.powerplatform.com/powerautomate":   card,
	} {
		s := newScene(t)
		s.judge = func(body []byte) int {
			if shows(body) == "" {
				return http.StatusBadRequest
			}
			return http.StatusOK
		}
		// Only the choice of the format sees the chat's own address.
		s.announcer.Format = Notify{URL: address}.ChosenFormat()
		require.NoError(t, s.announcer.notify(t.Context(), wire.Notification{ID: "n1", Events: news}), address)
		require.Len(t, s.all(), 1, address)
		text := shows(s.all()[0].body)
		for _, want := range []string{"north: 300 failed", "300 stalled", "300 gone from Git", "site/oslo-0"} {
			require.Contains(t, text, want, address)
		}
		if s.announcer.Format != FormatTeams {
			require.NotRegexp(t, `<users|@everyone|\]\(`, text, address)
		}
	}
}

func TestOnlyAChatsOwnHostChoosesItsFormat(t *testing.T) {
	for _, address := range []string{"https://notdiscord.com/api/webhooks/1", "https://example.com/hooks.slack.com", "https://discord.com.example.com"} {
		require.Equal(t, FormatJSON, Notify{URL: address}.ChosenFormat(), address)
	}
	require.Equal(t, FormatJSON, Notify{URL: "https://hooks.slack.com/services/T0", Format: FormatJSON}.ChosenFormat())
}
