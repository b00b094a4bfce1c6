package wire

import "github.com/ztpflow/ztpflow/contract"

// WorkflowReport takes a ReportRequest, and returns a ReportPage from the hub on whose task queue it runs.
const WorkflowReport = "Report"

// ReportRequest asks for one page of the report whose field is set.
type ReportRequest struct {
	// Compliance has the set whose policies count, or a zero one for all. Its rows are SitePolicies.
	Compliance *contract.UnitID `json:"compliance,omitempty"`
	// Audit has UnitEvents for rows.
	Audit *contract.AuditRequest `json:"audit,omitempty"`
	// Bundle names a site. Its rows are contract.BundleFile.
	Bundle string `json:"bundle,omitempty"`

	// Key is the public key for which the page is sealed, and After the Next of the page before.
	Key   []byte `json:"key"`
	After string `json:"after,omitempty"`
}

// ReportPage holds rows that only whoever asked can open, so that no history shows them.
type ReportPage struct {
	Sealed []byte `json:"sealed"`
	Next   string `json:"next,omitempty"`
}

// SitePolicies are the policies on one cluster.
type SitePolicies struct {
	Site     string                 `json:"site"`
	Policies []contract.PolicyState `json:"policies"`
}

// UnitEvents are what an audit asks for of one unit's history.
type UnitEvents struct {
	Unit   contract.UnitID  `json:"unit"`
	Events []contract.Event `json:"events"`
	// Gap is set if the history cannot be read, or may have dropped such events.
	Gap string `json:"gap,omitempty"`
}
