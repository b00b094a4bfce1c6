package embedded

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/server/schema"
	"go.temporal.io/server/schema/sqlite"
	_ "modernc.org/sqlite" // The driver that Temporal uses too.

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// migrations is where Temporal keeps the steps from each version of its schema to the next.
const migrations = "sqlite/v3/temporal/versioned"

// currentSchema is N of Temporal's schema version 0.N. A database holds its own in user_version,
// which changes in the same transaction as the tables.
func currentSchema() (int, error) { return strconv.Atoi(strings.TrimPrefix(sqlite.Version, "0.")) }

func withDatabase(file string, use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: file}).EscapedPath()+"?mode=rw")
	if err != nil {
		return err
	}
	return errors.Join(use(db), db.Close())
}

func createSchema(file string) error {
	current, err := currentSchema()
	if err != nil {
		return err
	}
	if err := sqlite.SetupSchema(sqlConfig(file, "off", "off")); err != nil {
		return err
	}
	return withDatabase(file, func(db *sql.DB) error {
		_, err := db.Exec(stamp(current))
		return err
	})
}

func stamp(version int) string { return fmt.Sprintf("PRAGMA user_version = %d", version) }

// upgradeSchema brings an older database up to date, after copying it, and refuses a newer one.
func (s *store) upgradeSchema() error {
	current, err := currentSchema()
	if err != nil {
		return err
	}
	return withDatabase(s.path(databaseFile), func(db *sql.DB) error {
		var stored int
		switch err := db.QueryRow("PRAGMA user_version").Scan(&stored); {
		case err != nil:
			return s.unusable(err)
		case stored == current:
			return nil
		case stored > current:
			return fmt.Errorf("the database %s has schema 0.%d, and this ztpflow reads up to 0.%d; "+
				"run the newer ztpflow that wrote it, or restore a backup from before that", s.path(databaseFile), stored, current)
		case stored < 1:
			return s.unusable(errors.New("it names no schema version"))
		}
		err := s.publish(fmt.Sprintf("%s.schema-0.%d", databaseFile, stored), func(draft string) error {
			_, err := db.Exec("VACUUM INTO ?", draft)
			return err
		})
		if err != nil {
			return err
		}
		if err := migrate(db, stored, current); err != nil {
			return fmt.Errorf("cannot upgrade the database %s from schema 0.%d: %w; "+
				"it is unchanged, and the last ztpflow can still use it", s.path(databaseFile), stored, err)
		}
		return nil
	})
}

// migrate takes every step or none.
func migrate(db *sql.DB, from, to int) error {
	var scripts []string
	for version := from + 1; version <= to; version++ {
		step, err := scriptsOf(version)
		if err != nil {
			return err
		}
		scripts = append(scripts, step...)
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	for _, script := range append(scripts, stamp(to)) {
		if _, err := tx.Exec(script); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return tx.Commit()
}

func scriptsOf(version int) (scripts []string, err error) {
	dir := fmt.Sprintf("%s/v0.%d", migrations, version)
	data, err := fs.ReadFile(schema.Assets(), path.Join(dir, "manifest.json"))
	if err != nil {
		return nil, err
	}
	var manifest struct{ SchemaUpdateCqlFiles []string }
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, err
	}
	for _, name := range manifest.SchemaUpdateCqlFiles {
		script, err := fs.ReadFile(schema.Assets(), path.Join(dir, name))
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, string(script))
	}
	return scripts, nil
}

// keptIndexes are those that ztpflow's lists use. Temporal's table of workflows has over fifty, and
// every change of a memo rewrites them all. A search by any other field reads the table instead.
var keptIndexes = []string{"default_idx", "by_workflow_id", "by_workflow_type", "by_keyword_01"}

// attributeColumns gives the phase the one column that keeps its index. Temporal would pick one at random.
func attributeColumns() map[string]string {
	all := visibility.Attributes(true)
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(visibility.Attributes(false))), func(name string) bool {
		return name == contract.AttrPhase
	})
	columns, used := map[string]string{}, map[enums.IndexedValueType]int{}
	for _, name := range slices.Concat([]string{contract.AttrPhase}, others, []string{contract.AttrHub}) {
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
