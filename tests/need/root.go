package need

import (
	"os"
	"testing"
)

// Superuser is for a test that acts as another user of the machine.
func Superuser(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		missing(t, "needs root, to act as another user")
	}
}
