// Package doctor checks what a server depends on, and says how to fix what is wrong. Every check
// runs whatever the others find, and none changes anything in Git, in Temporal or on the hub.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.temporal.io/sdk/client"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/spoke"
)

// Status is how a check came out.
type Status string

// The statuses. A Warning stops nothing, and a check is Skipped when it could not be made.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// The checks.
const (
	checkGit       = "git"
	checkFiles     = "files"
	checkReference = "reference"
	checkTemporal  = "temporal"
	checkData      = "data"
	checkHub       = "hub"
	checkAPIs      = "apis"
	checkRights    = "rights"
)

// Finding is one result of a check.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	// Fix says what to do about anything but OK.
	Fix string `json:"fix,omitempty"`
}

func passed(check, format string, args ...any) Finding {
	return Finding{Check: check, Status: OK, Message: fmt.Sprintf(format, args...)}
}

// failure takes an error in ztpflow's form, "cause; what to do". fix is for one that gives no advice.
func failure(check string, err error, fix string) Finding {
	cause := err.Error()
	if i := strings.LastIndex(cause, "; "); i >= 0 {
		cause, fix = cause[:i], cause[i+2:]
	}
	return Finding{check, Failed, cause, fix}
}

// Repo is a repository that the server would follow.
type Repo struct {
	Name   string
	Remote git.Remote
	// SignersFile is that of gitrepo.Trust.
	SignersFile string
	// Host takes the commit statuses. It is nil if there are none.
	Host *announce.GitHost
}

// Hub is one that the server would have.
type Hub struct {
	// Name is empty for the only one.
	Name string
	// Paths has what it reads, by the repository's name.
	Paths map[string][]string
	// Config reads the kubeconfig. It is nil for a hub that other workers serve.
	Config func() (*rest.Config, error)
	// ClusterProxy is that of spoke.Dialer.
	ClusterProxy spoke.Proxy
	// ReviewsTokens is true if the API has the hub check its callers.
	ReviewsTokens bool
	// TALM and SiteConfigOperator are the values of their flags.
	TALM, SiteConfigOperator string
}

// hubSettings are a server's, while one of its hubs is examined.
type hubSettings struct {
	Settings
	Hub
}

// Settings are a server's.
type Settings struct {
	Repos                 []Repo
	ReferenceDir, DataDir string
	Notify                announce.Notify
	Hubs                  []Hub
	// Observes is true for a server that only reads the hub, and has no Temporal.
	Observes bool
	// Temporal connects to an outside server. It is nil for the embedded one.
	Temporal func(context.Context) (client.Client, error)
	// Embedded connects to the embedded server of a ztpflow that is running. It may be nil.
	Embedded  func(context.Context) (client.Client, error)
	Namespace string
	// Ports are those of the embedded server, by the flag that sets each.
	Ports map[string]int
}

// Examine runs every check.
func Examine(ctx context.Context, s Settings) []Finding {
	var (
		temporal []Finding
		aside    sync.WaitGroup
	)
	aside.Go(func() { temporal = examineTemporal(ctx, s) })
	ofHubs := make([][]Finding, len(s.Hubs))
	for i, hub := range s.Hubs {
		if hub.Config != nil {
			aside.Go(func() { ofHubs[i] = examineHub(ctx, hubSettings{s, hub}) })
		}
	}
	others := append(examineAnnouncing(ctx, s), examineDataDir(s.DataDir))
	aside.Wait()
	return slices.Concat(slices.Concat(ofHubs...), others, temporal)
}

func examineHub(ctx context.Context, s hubSettings) []Finding {
	target, hub := reachHub(ctx, s)
	fleet := readFleet(ctx, s, target)
	findings := slices.Concat(fleet.findings, []Finding{hub}, examineBinding(ctx, s, target), target.examine(ctx, fleet.kinds, s),
		target.examineOperator(ctx, fleet.instances), examinePolicies(ctx, s, target))
	for i := 0; s.Name != "" && i < len(findings); i++ {
		findings[i].Message = "hub " + s.Name + ": " + findings[i].Message
	}
	return findings
}
