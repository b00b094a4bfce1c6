package contract

// Trouble is why a site needs a person now, and not only once a deadline has passed.
type Trouble string

// The troubles.
const (
	// TroubleHost is a host that reports an error, such as a wrong BMC password, or whose installer waits for somebody.
	TroubleHost Trouble = "host error"
	// TroubleHalfUpgraded is a cluster in an update that no upgrade follows any more.
	TroubleHalfUpgraded Trouble = "half upgraded"
)
