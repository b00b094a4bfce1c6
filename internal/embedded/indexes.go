package embedded

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.temporal.io/api/enums/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// keptIndexes are those that ztpflow's lists use. Temporal's table of workflows has over fifty, and
// every change of a memo rewrites them all. A search by any other field reads the table instead.
var keptIndexes = []string{"default_idx", "by_workflow_id", "by_workflow_type", "by_keyword_01"}

// attributeColumns gives the phase the one column that keeps its index. Temporal would pick one at random.
func attributeColumns() map[string]string {
	all := visibility.Attributes()
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return name == contract.AttrPhase })
	columns, used := map[string]string{}, map[enums.IndexedValueType]int{}
	for _, name := range slices.Insert(others, 0, contract.AttrPhase) {
		used[all[name]]++
		columns[fmt.Sprintf("%s%02d", all[name], used[all[name]])] = name
	}
	return columns
}

func (s *store) dropUnusedIndexes() error {
	err := withDatabase(s.path(databaseFile), func(db *sql.DB) error {
		names, err := visibilityIndexes(db)
		for _, name := range names {
			if err == nil && !slices.Contains(keptIndexes, name) {
				_, err = db.Exec(fmt.Sprintf("DROP INDEX %q", name))
			}
		}
		return err
	})
	if err != nil {
		return s.unusable(err)
	}
	return nil
}

// visibilityIndexes leaves out those that enforce a constraint.
func visibilityIndexes(db *sql.DB) ([]string, error) {
	var names sql.NullString
	err := db.QueryRow(`SELECT group_concat(name, ' ') FROM pragma_index_list('executions_visibility') WHERE NOT "unique"`).Scan(&names)
	return strings.Fields(names.String), err
}
