// Package usage tells a person what is wrong with a command line or a setting, and what they may have meant.
package usage

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Error is wrong usage, which ends a command with status 2.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

// Errorf returns an Error.
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }

// Choice is a flag that takes one of a few words.
type Choice struct {
	value   *string
	Allowed []string
}

// ChoiceFlag adds a flag that takes one of the allowed words. Its default may be "".
func ChoiceFlag(set *pflag.FlagSet, name, shorthand, value, help string, allowed ...string) *string {
	set.VarP(&Choice{&value, allowed}, name, shorthand, help+": "+strings.Join(allowed, ", "))
	return &value
}

func (c *Choice) String() string { return *c.value }

func (c *Choice) Type() string { return "string" }

func (c *Choice) Set(value string) error {
	i := slices.IndexFunc(c.Allowed, func(word string) bool { return strings.EqualFold(word, value) })
	if i < 0 {
		return fmt.Errorf("use one of %s%s", strings.Join(c.Allowed, ", "), DidYouMean(value, c.Allowed))
	}
	*c.value = c.Allowed[i]
	return nil
}

// DidYouMean returns "; did you mean X?" for the known name nearest to a mistyped one, or ""
// if none is near.
func DidYouMean(typed string, known []string) string {
	best, bound := "", max(2, len(typed)/3)+1
	for _, name := range known {
		d := yamldoc.EditDistance(strings.ToLower(typed), strings.ToLower(name))
		if len(typed) > 2 && (strings.HasSuffix(name, "/"+typed) || strings.HasSuffix(typed, "/"+name) || strings.HasPrefix(name, typed)) {
			d = min(d, 2)
		}
		if d < bound && d < len(strings.TrimLeft(typed, "-")) {
			best, bound = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
