package contract

import (
	"slices"
	"strconv"
	"strings"
)

// Problem is something wrong with a user's file. It never quotes a value from a Secret.
type Problem struct {
	// File is relative to the top of the repository.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Field is a path such as spec.clusters[0].nodes[1].hostName.
	Field string `json:"field,omitempty"`
	Cause string `json:"cause"`
	// Fix says what to do about it.
	Fix string `json:"fix,omitempty"`
	// Warning marks a problem that stops nothing.
	Warning bool `json:"warning,omitempty"`
	// Provisional marks an error that the same files may not give on a later try. It stays in the process that found it.
	Provisional bool `json:"-"`
	// Mistake, if set, is the same in all problems that one mistake causes. It stays in that process too.
	Mistake string `json:"-"`
}

// String returns "file:line: field: cause; fix", without the parts that are unknown.
func (p Problem) String() string {
	place := p.File
	if place != "" && p.Line > 0 {
		place += ":" + strconv.Itoa(p.Line)
	}
	where := slices.DeleteFunc([]string{place, p.Field}, func(part string) bool { return part == "" })
	text := strings.Join(append(where, p.Cause), ": ")
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	return text
}

// AnyProvisional reports whether a later try may end one of the problems.
func AnyProvisional(problems []Problem) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Provisional })
}

// Errors returns the problems that are not warnings.
func Errors(problems []Problem) []Problem {
	var errs []Problem
	for _, p := range problems {
		if !p.Warning {
			errs = append(errs, p)
		}
	}
	return errs
}
