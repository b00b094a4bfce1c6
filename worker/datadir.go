package worker

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// lockMirrors keeps two workers from fetching into the same Git mirrors.
func lockMirrors(dataDir string) (*flock.Flock, error) {
	lock, locked := flock.New(filepath.Join(dataDir, "git.lock")), false
	err := os.MkdirAll(dataDir, 0o700)
	if err == nil {
		locked, err = lock.TryLock()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot use the data directory %s: %w; fix that, or choose another with --data-dir", dataDir, err)
	case !locked:
		return nil, fmt.Errorf("another worker is using the data directory %s; give each its own with --data-dir", dataDir)
	}
	return lock, nil
}

// workerName is unique, since a data directory has one worker at a time.
func workerName(dataDir string) string {
	host, _ := os.Hostname() // The directory alone still names it on one machine.
	if absolute, err := filepath.Abs(dataDir); err == nil {
		dataDir = absolute
	}
	return host + ":" + dataDir
}
