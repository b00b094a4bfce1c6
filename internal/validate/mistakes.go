package validate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Mistake is a problem, with the others that follow from the same cause or repeat it.
type Mistake struct {
	contract.Problem
	Also []contract.Problem `json:"also,omitempty"`
}

// Summary returns one problem that stands for all, and says where the others are.
func (m Mistake) Summary() contract.Problem {
	var places []string
	for _, other := range m.Also {
		if place := placeOf(other); place != placeOf(m.Problem) {
			places = append(places, place)
		}
	}
	if len(places) > 0 {
		m.Fix = strings.TrimSpace(fmt.Sprintf("%s (also at %s)", m.Fix, someOf(render.Distinct(places))))
	}
	return m.Problem
}

func (m Mistake) String() string { return m.Summary().String() }

func placeOf(p contract.Problem) string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Mistakes makes one message of the problems that one mistake causes, or that were copied from file to file. It keeps their order.
func Mistakes(problems []contract.Problem) []Mistake {
	type key struct {
		warning bool
		mistake string
	}
	mistakes, positions := []Mistake{}, map[key]int{}
	for _, p := range blameTypos(render.Distinct(problems)) {
		k := key{p.Warning, mistakeOf(p)}
		if i, known := positions[k]; known {
			mistakes[i].Also = append(mistakes[i].Also, p)
		} else {
			positions[k], mistakes = len(mistakes), append(mistakes, Mistake{Problem: p})
		}
	}
	return mistakes
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func mistakeOf(p contract.Problem) string {
	switch {
	case p.Mistake != "":
		return p.Mistake
	case strings.Contains(p.Fix, render.ReferenceFix):
		return render.ReferenceFix
	case p.Field == "":
		// Two files that cannot be parsed have nothing in common, whatever the parser says.
		return placeOf(p) + " " + p.Cause
	case strings.Contains(p.Cause, `"`):
		// It quotes the value at fault, in whichever fields that stands.
		return p.Cause
	default:
		return listIndex.ReplaceAllString(p.Field, "") + " " + p.Cause
	}
}

// blameTypos makes a misspelt key the one mistake behind all that is said of the field that it was meant to be.
// It is an error if any of that is.
func blameTypos(problems []contract.Problem) []contract.Problem {
	type sibling struct{ file, parent, suggestion string }
	below := map[sibling][]int{}
	for i, p := range problems {
		keys := strings.Split(p.Field, ".")
		for j := 0; j < len(keys) && p.Field != ""; j++ {
			at := sibling{p.File, strings.Join(keys[:j], "."), yamldoc.Suggest(keys[j], keys[j:j+1], "")}
			below[at] = append(below[at], i)
		}
	}
	blamed, follows := slices.Clone(problems), map[int]bool{}
	for i, typo := range problems {
		parent := typo.Field[:max(strings.LastIndex(typo.Field, "."), 0)]
		// A missing field has the line of the map around it. A file may have that map in several documents.
		effects := slices.DeleteFunc(slices.Clone(below[sibling{typo.File, parent, typo.Fix}]), func(j int) bool {
			return j == i || problems[j].Line > typo.Line
		})
		line := 0
		for _, j := range effects {
			line = max(line, problems[j].Line)
		}
		for _, j := range effects {
			if problems[j].Line != line {
				continue
			}
			if follows[j] = true; blamed[i].Warning && !problems[j].Warning {
				blamed[i].Cause, blamed[i].Warning = "unknown field, so "+problems[j].Field+": "+problems[j].Cause, false
			}
		}
	}
	var kept []contract.Problem
	for i, p := range blamed {
		if !follows[i] {
			kept = append(kept, p)
		}
	}
	return kept
}
