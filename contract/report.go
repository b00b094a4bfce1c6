package contract

import "time"

// VersionReport says which site runs which version.
type VersionReport struct {
	// Versions are the newest first. The last may be empty, for the sites that have reported none.
	Versions []VersionCount `json:"versions"`
	Sites    []Summary      `json:"sites"`
	// Outages are those because of which a version may be out of date.
	Outages []Outage `json:"outages,omitempty"`
}

// VersionCount is how many sites run one version.
type VersionCount struct {
	Version string `json:"version"`
	Sites   int    `json:"sites"`
}

// ComplianceReport says which cluster lacks which policy, and why.
type ComplianceReport struct {
	// At is when the hubs were asked.
	At time.Time `json:"at"`
	// Sites are the clusters that have any of the policies, sorted by name.
	Sites    []SiteCompliance   `json:"sites"`
	Policies []PolicyCompliance `json:"policies"`
	// Gaps name each hub that gave no answer, and whose clusters are therefore missing.
	Gaps []string `json:"gaps,omitempty"`
}

// SiteCompliance counts one cluster's policies by their verdict.
type SiteCompliance struct {
	Name         string `json:"name"`
	Hub          string `json:"hub,omitempty"`
	Compliant    int    `json:"compliant"`
	NonCompliant int    `json:"nonCompliant"`
	Unknown      int    `json:"unknown"`
}

// PolicyCompliance is one policy on all its clusters.
type PolicyCompliance struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Unit defines the policy. It is unset for one that is not ztpflow's.
	Unit      UnitID   `json:"unit,omitzero"`
	Compliant []string `json:"compliant"`
	// Violations group the other clusters by what they say, the largest group first.
	Violations []Violation `json:"violations"`
}

// Violation is why some clusters do not comply with a policy, or have no verdict.
type Violation struct {
	Verdict Verdict  `json:"verdict"`
	Message string   `json:"message"`
	Sites   []string `json:"sites"`
}

// AuditRequest narrows an Audit.
type AuditRequest struct {
	Since time.Time `json:"since,omitzero"`
	// Destructive leaves only the commands that can delete, wipe or cut off something.
	Destructive bool `json:"destructive,omitempty"`
}

// Audit is who did what to which unit, across the fleet.
type Audit struct {
	// Events are the oldest first.
	Events []AuditEvent `json:"events"`
	// Gaps say what could not be read, or is no longer kept.
	Gaps []string `json:"gaps,omitempty"`
}

// AuditEvent is an Event with what it happened to. Besides a unit that can be a rollout, a freeze or a hub.
type AuditEvent struct {
	UnitID
	Hub string `json:"hub,omitempty"`
	Event
}

// Bundle is what a vendor needs to know of a site. It holds no value of a Secret.
type Bundle struct {
	Site  string       `json:"site"`
	At    time.Time    `json:"at"`
	Files []BundleFile `json:"files"`
	// Gaps say what could not be read.
	Gaps []string `json:"gaps,omitempty"`
}

// BundleFile is a file of the archive.
type BundleFile struct {
	Name string `json:"name"`
	Text string `json:"text"`
}
