package contract

import (
	"path"
	"slices"
	"time"
)

// Part is something that a fleet depends on.
type Part string

// The parts that can have an outage.
const (
	PartHub      Part = "hub"
	PartGit      Part = "git"
	PartDisk     Part = "disk"
	PartWorker   Part = "worker"
	PartTemporal Part = "temporal"
)

// HeaderOutages is set on the API's lists of units during an outage, since an empty list cannot show one. It has the keys.
const HeaderOutages = "Ztpflow-Outages"

// Outage is a part that does not work now.
type Outage struct {
	Part Part `json:"part"`
	// Repo is set if only that repository is affected.
	Repo string `json:"repo,omitempty"`
	// Hub is set if only that hub is affected.
	Hub string `json:"hub,omitempty"`
	// Since is when the part was first seen to fail.
	Since time.Time `json:"since"`
	// Message says what is wrong, and what to do.
	Message string `json:"message"`
	// Halts is true if no workflow can advance or answer meanwhile: with Hub, none of that hub's.
	Halts bool `json:"halts,omitempty"`
}

// Key is the same for as long as an outage lasts, such as "hub", "hub/south" or "git/default".
func (o Outage) Key() string { return path.Join(string(o.Part), o.Hub, o.Repo) }

// HaltsAll reports whether no workflow of any hub can advance.
func (o Outage) HaltsAll() bool { return o.Halts && o.Hub == "" }

// Silences reports whether nothing can be learnt from the named hub meanwhile.
func (o Outage) Silences(hub string) bool { return o.Hub == hub && (o.Halts || o.Part == PartHub) }

func (o Outage) String() string {
	return "since " + o.Since.UTC().Format(time.RFC3339) + ", " + o.Message
}

// Unverified reports whether a status may no longer be what the hub shows, because of one of the outages.
func Unverified(outages []Outage) bool {
	return slices.ContainsFunc(outages, func(o Outage) bool { return o.Halts || o.Part == PartHub || o.Part == PartTemporal })
}
