package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema/sqlite"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// format is the version of the data directory's layout. The database has a version of its own.
const format = 1

// The files in the data directory.
const (
	lockFile     = "lock"
	formatFile   = "format"
	databaseFile = "temporal.db"
	// draftPrefix marks a file that is not yet whole.
	draftPrefix = ".ztpflow-draft-"
)

// retention is how long a closed run's history is kept.
const retention = 30 * 24 * time.Hour

// store is a locked data directory that holds a whole database.
type store struct {
	dir  string
	lock *flock.Flock
}

func openStore(dir string) (*store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &store{dir, flock.New(filepath.Join(dir, lockFile))}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, s.unwritable(err)
	}
	// The kernel drops this lock when the process dies, however it dies.
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, s.unwritable(err)
	}
	if !locked {
		return nil, fmt.Errorf("another ztpflow server is using the data directory %s; stop it, or choose another with --data-dir", dir)
	}
	for _, step := range []func() error{s.checkFormat, s.removeDrafts, s.createDatabase, s.upgradeSchema, s.dropUnusedIndexes} {
		if err := step(); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

func (s *store) close() error { return s.lock.Unlock() }

func (s *store) path(name string) string { return filepath.Join(s.dir, name) }

func (s *store) unwritable(err error) error {
	return fmt.Errorf("cannot use the data directory %s: %w; fix that, or choose another with --data-dir", s.dir, err)
}

func (s *store) unusable(err error) error {
	return fmt.Errorf("cannot use the database %s: %w; restore it from a backup, "+
		"or move it away to start afresh, which deletes nothing on the hub", s.path(databaseFile), err)
}

func (s *store) checkFormat() error {
	data, err := os.ReadFile(s.path(formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return s.publish(formatFile, func(draft string) error {
			return os.WriteFile(draft, []byte(strconv.Itoa(format)+"\n"), 0o600)
		})
	}
	if err != nil {
		return s.unwritable(err)
	}
	stored, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil || stored < 1 {
		return fmt.Errorf("%s does not hold a format version; restore it, or choose another directory with --data-dir", s.path(formatFile))
	}
	if stored > format {
		return fmt.Errorf("the data directory %s has format %d, and this ztpflow reads up to %d; run the newer ztpflow that wrote it",
			s.dir, stored, format)
	}
	return nil
}

func (s *store) removeDrafts() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), draftPrefix) {
			err = errors.Join(err, os.Remove(s.path(entry.Name())))
		}
	}
	if err != nil {
		return s.unwritable(err)
	}
	return nil
}

// createDatabase sets up the schema in a draft, because that takes many transactions.
func (s *store) createDatabase() error {
	if _, err := os.Stat(s.path(databaseFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// SQLite would replay the log of a lost database into the new one.
	for _, suffix := range []string{"-wal", "-shm"} {
		if err := os.RemoveAll(s.path(databaseFile + suffix)); err != nil {
			return s.unwritable(err)
		}
	}
	return s.publish(databaseFile, createSchema)
}

// publish makes a file appear whole or not at all.
func (s *store) publish(name string, write func(draft string) error) error {
	draft, err := os.CreateTemp(s.dir, draftPrefix)
	if err != nil {
		return s.unwritable(err)
	}
	if err := errors.Join(write(draft.Name()), draft.Sync(), draft.Close()); err != nil {
		return s.unwritable(err)
	}
	if err := errors.Join(os.Rename(draft.Name(), s.path(name)), syncPath(s.dir)); err != nil {
		return s.unwritable(err)
	}
	return nil
}

// syncPath makes a file's content, or a directory's names, outlast a power loss.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	// Some file systems cannot sync a directory.
	if err = file.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, file.Close())
}

// commands are the calls by which somebody asks something of a workflow, or learns that it was accepted.
var commands = regexp.MustCompile(`Service/(Start|Signal|Update|PollWorkflowExecutionUpdate|Execute|Terminate|RequestCancel|Reset)`)

// hints are the signals that only say to look at Git or the hub. An audit makes up for any that is lost.
var hints = []string{contract.SignalSync, contract.SignalAudit, contract.SignalRevision, contract.SignalWake}

func isCommand(method string, request any) bool {
	signal, isSignal := request.(interface{ GetSignalName() string })
	return commands.MatchString(method) && (!isSignal || !slices.Contains(hints, signal.GetSignalName()))
}

// syncCommands answers a command only once SQLite's log, and so all that was committed before, is on the disk. To wait
// at every commit would hold up the only connection. A power loss can undo later steps of a workflow, which it takes again.
func (s *store) syncCommands(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	response, err := handle(ctx, request)
	if err != nil || !isCommand(call.FullMethod, request) {
		return response, err
	}
	if err := syncPath(s.path(databaseFile + "-wal")); err != nil {
		return nil, serviceerror.NewFailedPreconditionf("the command was taken, and may not outlast a power loss: %v", err)
	}
	return response, nil
}

func (s *store) database() *config.SQL { return sqlConfig(s.path(databaseFile), "wal", "normal") }

func sqlConfig(path, journalMode, synchronous string) *config.SQL {
	return &config.SQL{
		PluginName: sqliteplugin.PluginName,
		// Temporal pastes the name into a URI.
		DatabaseName: (&url.URL{Path: path}).EscapedPath(),
		ConnectAttributes: map[string]string{
			"mode": "rw", "journal_mode": journalMode, "synchronous": synchronous, "busy_timeout": "10000",
			// A checkpoint waits for the disk while it holds the only connection. These are 16 MiB each.
			"wal_autocheckpoint": "4000", "cache_size": "-16384",
			// On macOS a plain fsync stops at the drive's cache.
			"fullfsync": "on",
			// Each statement that fires a trigger keeps a journal of its own.
			"temp_store": "memory",
		},
	}
}

// addNamespace creates the namespace unless it exists. It is born with the search attributes,
// so that no cache has to learn of them.
func (s *store) addNamespace(name string) error {
	namespace, err := sqlite.NewNamespaceConfig(clusterName, name, false, visibility.Attributes(true))
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	namespace.Detail.Config.CustomSearchAttributeAliases = attributeColumns()
	if err := sqlite.CreateNamespaces(s.database(), namespace); err != nil {
		return s.unusable(err)
	}
	return nil
}
