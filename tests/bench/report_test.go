package bench

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

// BenchmarkReports writes what Ready sites leave on the hub and in Temporal, which takes a fraction of the time that installing them would.
func BenchmarkReports(b *testing.B) {
	kubectl, r := need.Program(b, "kubectl"), newRig(b, profiled()...)
	defer r.end()
	r.Hub.Apply(b, `{apiVersion: v1, kind: Namespace, metadata: {name: ztp}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: ztpflow}}
---
{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {name: ptp, namespace: ztp}, spec: {disabled: false, policy-templates: []}}`)
	temporal := r.Temporal(b)
	var writing errgroup.Group
	writing.SetLimit(16)
	for n := range share(1) {
		writing.Go(func() error { return r.leaveReadySite(temporal, n) })
	}
	require.NoError(b, writing.Wait())

	for _, c := range []struct{ report, objects string }{
		{"report versions", "managedclusters"},
		{"report compliance", "policies.policy.open-cluster-management.io --all-namespaces"},
		{"audit", "configmaps -n ztpflow -l ztpflow.io/history"},
	} {
		report := func() string { return r.Run(b, strings.Fields(c.report+" -o json")...).OK(b).Stdout }
		h.AwaitCount(b, "sites in the "+c.report, share(1), func() int {
			return sets.New(regexp.MustCompile(`"site-\d+"`).FindAllString(report(), -1)...).Len()
		})
		var ours, theirs []time.Duration
		for range 3 {
			ours = append(ours, timed(func() { report() }))
			theirs = append(theirs, timed(func() {
				h.Run(b, nil, kubectl, strings.Fields("--kubeconfig "+r.Hub.Kubeconfig+" --cache-dir "+r.DataDir()+" get -o json "+c.objects)...).OK(b)
			}))
		}
		row(fmt.Sprintf("`%s`, %d sites, median", c.report, share(1)), "ratio 2", "%v; kubectl %v; ratio %.2f",
			median(ours), median(theirs), ratio(median(ours), median(theirs)))
	}
}

// leaveReadySite gives every tenth site a violation of its own.
func (r *rig) leaveReadySite(temporal client.Client, n int) error {
	name, now, verdict := fmt.Sprint("site-", n), time.Now().UTC(), "Compliant"
	if n%10 == 0 {
		verdict = "NonCompliant"
	}
	labels := map[string]string{"name": name, "region": fmt.Sprint("r", n%7), "vendor": "OpenShift", "openshiftVersion": "4.18.20", "ztp-done": ""}
	text := func(value any) string { encoded, _ := json.Marshal(value); return string(encoded) }
	history := contract.History{Events: []contract.Event{
		{At: now, Type: contract.EventCommit, Commit: fmt.Sprintf("%040x", n), By: "ops", Text: "11 created"},
		{At: now, Type: contract.EventPhase, Phase: contract.Installing}, {At: now, Type: contract.EventPhase, Phase: contract.Ready},
	}}
	for _, manifest := range []string{
		`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"NAME"}}`,
		`{"apiVersion":"cluster.open-cluster-management.io/v1","kind":"ManagedCluster","metadata":{"name":"NAME","labels":` + text(labels) + `},
		"spec":{"hubAcceptsClient":true},"status":{"conditions":[{"type":"ManagedClusterConditionAvailable","status":"True",
		"reason":"ManagedClusterAvailable","message":"","lastTransitionTime":"2030-01-01T00:00:00Z"}]}}`,
		`{"apiVersion":"policy.open-cluster-management.io/v1","kind":"Policy","metadata":{"name":"ztp.ptp","namespace":"NAME",
		"labels":{"policy.open-cluster-management.io/root-policy":"ztp.ptp"}},"spec":{"disabled":false,"policy-templates":[]},
		"status":{"compliant":"` + verdict + `","details":[{"compliant":"` + verdict + `","history":[{"message":"` + verdict + `; ptpconfigs of NAME"}]}]}}`,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"history.site.NAME","namespace":"ztpflow","labels":{"ztpflow.io/history":"site"}},
		"data":{"history.json":` + text(text(history)) + `}}`,
	} {
		if err := r.createWithStatus(strings.ReplaceAll(manifest, "NAME", name)); err != nil {
			return err
		}
	}
	summary := contract.Summary{
		UnitID: contract.Site(name), Repo: h.RepoName, Phase: contract.Ready, Message: "installed, configured and available",
		Since: now, Commit: history.Events[0].Commit, Digest: history.Events[0].Commit, Version: "4.18.20", Labels: labels,
	}
	// No worker polls this queue, so the memo stays as it is.
	options := client.StartWorkflowOptions{ID: summary.String(), TaskQueue: "ztpflow@parked", Memo: map[string]any{contract.MemoStatus: summary}}
	_, err := temporal.ExecuteWorkflow(r.watching, options, contract.WorkflowSite)
	return err
}

func (r *rig) createWithStatus(manifest string) error {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON([]byte(manifest)); err != nil {
		return err
	}
	resource := r.Hub.Resource(object.GetKind(), object.GetNamespace())
	created, err := resource.Create(r.watching, object, metav1.CreateOptions{})
	if err == nil && object.Object["status"] != nil {
		created.Object["status"] = object.Object["status"]
		_, err = resource.UpdateStatus(r.watching, created, metav1.UpdateOptions{})
	}
	return err
}
