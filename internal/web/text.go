package web

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/ztpflow/ztpflow/contract"
)

var functions = template.FuncMap{
	"number": number, "count": count, "exact": exactTime, "age": age, "span": span, "sentence": sentence,
	"pageOf": pageOf, "word": shellWord, "conditions": contract.Summary.Conditions, "percent": percent,
	"compliance": complianceBar, "progress": rolloutBar, "rolloutState": rolloutState, "verdictState": verdictState,
	"prose": prose, "brief": brief, "deliveries": deliveries, "join": strings.Join,
	"clock": func(t time.Time) string { return t.UTC().Format("15:04:05 UTC") },
	"short": func(commit string) string { return commit[:min(len(commit), 8)] },
	"iso":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"minus": func(a, b int) int { return a - b },
}

const day = 24 * time.Hour

var english = message.NewPrinter(language.English)

func number(n int) string { return english.Sprint(n) }

// count returns such as "1 site" and "3,500 sites".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func exactTime(t time.Time) string { return t.UTC().Format("2 Jan 2006 15:04:05 UTC") }

// age is coarse, so that a page stays the same from one moment to the next.
func age(t time.Time) string {
	if since := time.Since(t); since >= time.Minute {
		return span(since)
	}
	return "under 1 min"
}

// span returns a duration in at most two units.
func span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 10*time.Hour && d%time.Hour >= time.Minute:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return fmt.Sprintf("%d days", d/day)
	}
}

// sentence capitalizes a message, unless its first word may be a name.
func sentence(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if first == "" || strings.ContainsFunc(strings.TrimRight(first, ",;"), func(r rune) bool { return !unicode.IsLower(r) }) {
		return text
	}
	initial, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(initial)) + text[size:]
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

// prose shows as code what a message has in backticks.
func prose(text string) template.HTML {
	return template.HTML(codeSpan.ReplaceAllString(template.HTMLEscapeString(text), "<code>$1</code>"))
}

// brief is an error as one sentence. Of a long chain it keeps what failed, and the last cause.
func brief(err error) string {
	const longest = 200
	text, _, _ := strings.Cut(err.Error(), "\n")
	if first, last := strings.Index(text, ": "), strings.LastIndex(text, ": "); len(text) > longest && first >= 0 {
		text = text[:first] + text[last:]
	}
	return strings.TrimSuffix(contract.ClipTo(text, longest), ".")
}

var plainWord = regexp.MustCompile(`^[\w./@:-]+$`)

// shellWord quotes a name for a command that someone will paste into a shell.
func shellWord(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// percent is a length for an SVG attribute. A bar cannot be sized by a style, which the content policy bars.
func percent(part, whole int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(whole, 1)))
}
