// Package version says which build of ztpflow is running.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// release is set by `make dist`, with the linker's -X.
var release string

// Info describes a build.
type Info struct {
	// Version is a release, the module version that Go derived from Git, or "devel".
	Version string `json:"version"`
	Commit  string `json:"commit,omitempty"`
	// Modified is true if the checkout had changes that were not committed.
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Get describes this build.
func Get() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return describe(release, build)
}

func describe(release string, build *debug.BuildInfo) Info {
	info := Info{Version: cmp.Or(release, build.Main.Version), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info.Version == "" || info.Version == "(devel)" {
		info.Version = "devel"
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info.Commit = setting.Value
		case "vcs.modified":
			info.Modified = setting.Value == "true"
		}
	}
	return info
}
