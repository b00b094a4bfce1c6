package cli

import (
	"cmp"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/validate"
)

const formatGitHub = "github"

// validation is the JSON of validate.
type validation struct {
	// Valid is what the exit status says.
	Valid      bool               `json:"valid"`
	Sites      int                `json:"sites"`
	PolicySets int                `json:"policySets"`
	Errors     int                `json:"errors"`
	Warnings   int                `json:"warnings"`
	Problems   []validate.Mistake `json:"problems"`
}

func newValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate DIR",
		Short: "List every problem in a folder, with its file and line",
		Long: `List every problem in a folder, with its file, line and field. It needs no hub.

It exits with status 1 if there is an error or, with --strict, a warning.`,
		Example: `  ztpflow validate . --path sites --path policies --reference ./reference
  ztpflow validate . --config ztpflow.yaml --strict -o github`,
	}
	format := outputFlag(cmd, formatText, formatJSON, formatGitHub)
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	return onHubs(cmd, func(hubs hubCheckouts) error {
		stop := showWork(cmd, "Checking")
		v := validation{Problems: validate.Mistakes(validate.ProblemsOfHubs(hubs.loaded))}
		stop()
		v.Errors = len(contract.Errors(mapped(v.Problems, func(m validate.Mistake) contract.Problem { return m.Problem })))
		v.Warnings = len(v.Problems) - v.Errors
		v.Valid = v.Errors == 0 && (!*strict || v.Warnings == 0)
		kinds, counted := map[contract.Kind]int{}, map[contract.UnitID]bool{}
		for _, hub := range hubs.loaded {
			for _, u := range hub.Catalog.Units() {
				if !counted[u.ID] {
					counted[u.ID] = true
					kinds[u.ID.Kind]++
				}
			}
		}
		v.Sites, v.PolicySets = kinds[contract.KindSite], kinds[contract.KindPolicySet]
		return cmp.Or(v.print(cmd.OutOrStdout(), *format), reportedIf(!v.Valid))
	})
}

func (v validation) print(w io.Writer, format string) error {
	switch format {
	case formatJSON:
		return term.JSON(w, v)
	case formatGitHub:
		for _, p := range v.Problems {
			term.Printf(w, "%s\n", githubAnnotation(p.Summary()))
		}
	default:
		printMistakes(w, v.Problems)
	}
	term.Printf(w, "%s, %s: %s, %s\n",
		countOf(v.Sites, "site"), countOf(v.PolicySets, "policy set"), countOf(v.Errors, "error"), countOf(v.Warnings, "warning"))
	return nil
}

// githubAnnotation returns a problem as a workflow command of GitHub Actions.
func githubAnnotation(p contract.Problem) string {
	command := "::" + severityOf(p)
	if p.File != "" {
		command += " file=" + strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C").Replace(term.Clean(p.File))
		if p.Line > 0 {
			command += ",line=" + strconv.Itoa(p.Line)
		}
	}
	// The log shows only the message, so that repeats the file and line.
	return command + "::" + strings.ReplaceAll(term.Clean(p.String()), "%", "%25")
}
