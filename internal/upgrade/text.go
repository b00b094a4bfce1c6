package upgrade

import "strings"

// maxText bounds each piece of a cluster's text that we keep.
const maxText = 500

// clip returns text on one line, cut to maxText bytes.
func clip(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText-len("...")], "") + "..."
}

// describe returns such as "Degraded=True: a member is down".
func (c Condition) describe() string {
	if c.Status == "" {
		return c.Type + " is not reported"
	}
	text := c.Type + "=" + c.Status
	switch {
	case c.Message != "":
		text += ": " + c.Message
	case c.Reason != "":
		text += ": " + c.Reason
	}
	return clip(text)
}
