package cli

import (
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/validate"
)

// labelled collects the rows of a description.
type labelled [][]string

// add appends one row for each value that is not empty. Only the first has the label.
func (l *labelled) add(label string, values ...string) {
	label += ":"
	for _, value := range values {
		if value != "" {
			*l, label = append(*l, []string{label, value}), ""
		}
	}
}

// mapped returns what f makes of each item.
func mapped[T, U any](items []T, f func(T) U) []U {
	made := make([]U, len(items))
	for i, item := range items {
		made[i] = f(item)
	}
	return made
}

func shortCommit(commit string) string { return commit[:min(len(commit), 8)] }

// countOf returns such as "1 unit" and "2 units".
func countOf(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func timeAndAge(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s (%s ago)", t.UTC().Format(time.RFC3339), ago(t))
}

// ago returns the time since t, in one unit.
func ago(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return duration.ShortHumanDuration(max(0, time.Since(t)))
}

func yesOrNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

func severityOf(p contract.Problem) string {
	if p.Warning {
		return "warning"
	}
	return "error"
}

func printProblemLines(w io.Writer, problems []contract.Problem) {
	printMistakes(w, validate.Mistakes(problems))
}

func printMistakes(w io.Writer, mistakes []validate.Mistake) {
	for _, m := range mistakes {
		term.Printf(w, "%s: %s\n", severityOf(m.Problem), m.String())
	}
}

func describeProblem(p contract.Problem) string { return severityOf(p) + ": " + p.String() }

func printEach(w io.Writer, label string, lines []string) {
	for _, line := range lines {
		term.Printf(w, "%s %s\n", label, line)
	}
}

func (l *labelled) addRefusal(r *contract.Refusal) {
	if r != nil {
		l.add("Last refusal", r.Command+": "+r.Reason, timeAndAge(r.At))
	}
}
