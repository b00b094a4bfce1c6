package harness

import (
	"cmp"
	"fmt"
	"time"
)

// Freeze is a Freeze in a folder of its own. Remove the folder to end it early.
type Freeze struct {
	Name string
	// From is long ago, and To far ahead, unless they are set.
	From, To  time.Time
	Selectors []string
	Reason    string
}

// Folder returns the freeze's top folder.
func (f Freeze) Folder() string { return "freeze-" + f.Name }

// File returns the path of its file.
func (f Freeze) File() string { return f.Folder() + "/objects.yaml" }

// Files returns the freeze's folder.
func (f Freeze) Files() Files {
	from, to := cmp.Or(f.From, time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)), cmp.Or(f.To, time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC))
	return Plain{f.Folder(), fmt.Sprintf(`apiVersion: ztpflow.io/v1
kind: Freeze
metadata: {name: %s}
spec:
  from: %s
  to: %s
  selectors: %s
  reason: %q
`, f.Name, from.Format(time.RFC3339), to.Format(time.RFC3339), toJSON(f.Selectors), f.Reason)}.Files()
}
