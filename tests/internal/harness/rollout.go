package harness

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/ztpflow/ztpflow/contract"
)

// Rollout is a Rollout in a folder of its own. Land it to start it, and again with other fields to steer it.
type Rollout struct {
	Name string
	// Spec holds the fields other than those below, as the inside of a YAML flow map, such as "sites: [a], policies: [b]".
	Spec string
	// Concurrency is 1 unless set.
	Concurrency int
	Budget      string
	Paused      bool
	// ApprovedBy signs off the canaries, if it is landed while the rollout awaits that.
	ApprovedBy string
}

// Folder returns the rollout's top folder.
func (r Rollout) Folder() string { return "rollout-" + r.Name }

// File returns the path of its file.
func (r Rollout) File() string { return r.Folder() + "/objects.yaml" }

// Files returns the rollout's folder.
func (r Rollout) Files() Files {
	annotations := map[string]string{}
	if r.ApprovedBy != "" {
		annotations["ztpflow.io/approved-by"] = r.ApprovedBy
	}
	return Plain{r.Folder(), fmt.Sprintf(`apiVersion: ztpflow.io/v1
kind: Rollout
metadata: {name: %s, annotations: %s}
spec: {%s, maxConcurrency: %d, failureBudget: %q, paused: %t}
`, r.Name, toJSON(annotations), r.Spec, max(r.Concurrency, 1), r.Budget, r.Paused)}.Files()
}

// AwaitRollout waits until the named rollout is in a phase, and meets the conditions.
func (s *Stack) AwaitRollout(
	t testing.TB, name string, phase contract.RolloutPhase, conditions ...func(contract.RolloutStatus) bool,
) (status contract.RolloutStatus) {
	t.Helper()
	Await(t, fmt.Sprintf("rollout %s to be %s", name, phase), func() error {
		answer := s.Get(t, "/api/v1/rollouts/"+name)
		if answer.Status != http.StatusOK {
			return Want(false, answer.Body)
		}
		status = Decode[contract.RolloutStatus](t, answer.Body)
		return Want(status.Phase == phase && meets(status, conditions), status)
	})
	return status
}
