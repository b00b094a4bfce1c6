package wire

import (
	"crypto/sha256"
	"fmt"
)

// PreCachePlan is what one job shall pull. Its lists are sorted.
type PreCachePlan struct {
	// Problem, if set, says why there can be no such job. Nothing else is known then.
	Problem string `json:"problem,omitempty"`
	// JobImage is empty if none is known, which matters only if the job has yet to run.
	JobImage  string   `json:"jobImage,omitempty"`
	Release   string   `json:"release,omitempty"`
	Catalogs  []string `json:"catalogs,omitempty"`
	Operators []string `json:"operators,omitempty"`
	Images    []string `json:"images,omitempty"`
	Exclude   []string `json:"exclude,omitempty"`
	SpaceGiB  int      `json:"spaceGiB,omitempty"`
}

// Digest is the same for plans that pull the same. Clusters keep it, so it must not change from one release to the next.
func (p PreCachePlan) Digest() string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q%q", p.Release, p.Catalogs, p.Operators, p.Images, p.Exclude)))
}

// PreCacheRef names the job of one upgrade for one plan.
type PreCacheRef struct {
	Upgrade string `json:"upgrade"`
	Digest  string `json:"digest"`
}

// String is how the job's namespace is marked.
func (r PreCacheRef) String() string { return r.Upgrade + "/" + r.Digest }

// PreCacheState is how a cluster stands towards a PreCacheRef.
type PreCacheState string

// The states. A leftover is another's job, and leaving is one that is being deleted. Done means that the cluster records a success.
const (
	PreCacheAbsent    PreCacheState = "absent"
	PreCacheLeftover  PreCacheState = "leftover"
	PreCacheLeaving   PreCacheState = "leaving"
	PreCacheRunning   PreCacheState = "running"
	PreCacheFailed    PreCacheState = "failed"
	PreCacheSucceeded PreCacheState = "succeeded"
	PreCacheDone      PreCacheState = "done"
)

// PreCacheReading is a look at the job. It holds no line of its log.
type PreCacheReading struct {
	State PreCacheState `json:"state"`
	// Present is true while there are objects to delete.
	Present bool `json:"present,omitempty"`
	// Message is the progress, or the cause of a failure. Milestone changes less often.
	Message   string `json:"message,omitempty"`
	Milestone string `json:"milestone,omitempty"`
}

// Pulled reports whether the cluster has the images.
func (r PreCacheReading) Pulled() bool {
	return r.State == PreCacheSucceeded || r.State == PreCacheDone
}
