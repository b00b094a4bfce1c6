package git

import (
	"regexp"
	"slices"
	"strings"
)

// footerLine matches what a Git host writes below a pull request's text when it merges or squashes that.
var footerLine = regexp.MustCompile(
	`(?i)^((Reviewed-on|Reviewed-by|Approved-by|Co-authored-by|Co-committed-by|Signed-off-by): .*|See merge request \S*!\d+|-{3,})$`)

// WithoutFooter returns the commit without the paragraphs that a Git host has added to its message. They would
// keep the author's trailers from being the last paragraph.
func (c Commit) WithoutFooter() Commit {
	all := paragraphs(c.Message)
	for len(all) > 1 && !slices.ContainsFunc(all[len(all)-1], func(line string) bool { return !footerLine.MatchString(line) }) {
		all = all[:len(all)-1]
	}
	texts := make([]string, len(all))
	for i, lines := range all {
		texts[i] = strings.Join(lines, "\n")
	}
	c.Message = strings.Join(texts, "\n\n")
	return c
}

// Mentions returns the first word after the key of each line that looks like such a trailer, wherever it stands.
func (c Commit) Mentions(key string) (words []string) {
	for line := range strings.Lines(c.Message) {
		before, after, _ := strings.Cut(strings.TrimLeft(line, " \t*->`"), ":")
		if fields := strings.Fields(after); len(fields) > 0 && strings.EqualFold(strings.TrimSpace(before), key) {
			words = append(words, strings.Trim(fields[0], "`.,"))
		}
	}
	return words
}
