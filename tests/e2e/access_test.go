package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestOnlyAnApprovedDeprovisionIsHonoured(t *testing.T) {
	t.Parallel()
	need.Program(t, "temporal")
	options := h.Options{Secure: true, Env: []string{"ZTPFLOW_APPROVAL_KEY=" + strings.Repeat(h.Password, 4)}}
	if h.Stock(t) {
		options.Flags = append(options.Flags, "--hub-tokens")
	}
	e := h.Start(t, options)
	signalled, commanded := h.Site{Name: "signalled"}, h.Site{Name: "commanded"}
	e.Ready(t, signalled, commanded)
	if h.Stock(t) {
		checkHubTokens(t, e)
	}

	deprovision := []string{"site", "deprovision", commanded.Name, "--confirm", commanded.Name}
	require.Contains(t, e.RunAs(t, "", deprovision...).Exits(t, 1).Stderr, "needs a token")
	require.Contains(t, e.RunAs(t, h.Token(contract.RoleOperate), deprovision...).Exits(t, 1).Stderr, "needs the role deprovision")

	signal := func(site h.Site, payload string) {
		e.TemporalCLI(t, "workflow", "signal", "-w", site.ID().String(), "--name", contract.CommandDeprovision, "--input", payload).OK(t)
	}
	refusal := func(reason string) h.Condition {
		return func(s contract.Status) bool { return s.Refusal != nil && strings.Contains(s.Refusal.Reason, reason) }
	}
	signal(signalled, `{"confirm":"signalled","by":"the-deprovision"}`)
	e.Await(t, signalled.ID(), contract.Ready, refusal("needs an approval"))

	e.Repo.Remove(t, commanded.Name)
	e.Repo.Push(t, "Retire a site\n\nDeprovision: "+commanded.Name)
	require.Contains(t, e.Repo.Sync(t).Output(), "only with an approval")
	e.Await(t, commanded.ID(), contract.PendingDeprovision)

	approved := e.Run(t, "approve", "deprovision", signalled.Name, "--confirm", signalled.Name, "--reason", "lease ended").OK(t).Stdout
	signal(commanded, strings.Replace(approved, signalled.Name, commanded.Name, 1))
	e.Await(t, commanded.ID(), contract.PendingDeprovision, refusal("is for deprovision of site/signalled"))
	require.Empty(t, e.Proxy.Since(0, h.Deletes, h.Of("managedclusters")))

	signal(signalled, approved)
	e.Run(t, deprovision...).OK(t)
	for via, site := range map[string]h.Site{"signal": signalled, "update": commanded} {
		record := awaitTeardown(t, e, site)
		require.Equal(t, []string{"the-deprovision", via}, []string{record.By, record.Via})
		require.False(t, record.SelfDeclared)
		require.False(t, h.HoldsPassword(fmt.Sprint(e.History(t, site.ID().String()))), "the history holds the key or a token")
	}

	// New workers replay the verdicts, whatever their own settings would say.
	e.Stop(t)
	e.ServeWith(t, "--require-approval=false")
	signal(signalled, approved)
	e.Await(t, signalled.ID(), contract.Deprovisioned, refusal("has been used"))
	e.Get(t, "/api/v1/openapi.json").Is(t, http.StatusOK)
}

// checkHubTokens has kube-apiserver issue a service account's token, and grants it deploy/'s roles.
func checkHubTokens(t *testing.T, e h.Env) {
	for _, file := range []string{"rights/callers.yaml", "single/rbac.yaml"} {
		manifests, err := os.ReadFile(filepath.Join(need.Root(t), "deploy", file))
		require.NoError(t, err)
		e.Hub.Apply(t, string(manifests))
	}
	issue := func(name string) string {
		e.Hub.Apply(t, `{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"namespace":"default","name":"`+name+`"}}`)
		var request unstructured.Unstructured
		require.NoError(t, request.UnmarshalJSON([]byte(`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenRequest","metadata":{"name":"`+name+`"}}`)))
		issued, err := e.Hub.Resource("v1/ServiceAccount", "default").Create(t.Context(), &request, metav1.CreateOptions{}, "token")
		require.NoError(t, err)
		token, _, _ := unstructured.NestedString(issued.Object, "status", "token")
		return token
	}
	e.Hub.Apply(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: on-call}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ztpflow-operate}
subjects: [{kind: ServiceAccount, namespace: default, name: on-call}]`)
	onCall, stranger := issue("on-call"), issue("stranger")
	h.Await(t, "the hub's RBAC to take up the binding", func() error {
		said := e.RunAs(t, onCall, "whoami").Output()
		return h.Want(said == "You are system:serviceaccount:default:on-call, with the role operate.\n", said)
	})
	require.Contains(t, e.RunAs(t, stranger, "site", "list").Exits(t, 1).Stderr, "default:stranger has no role")
	require.Contains(t, e.RunAs(t, onCall+"x", "site", "list").Exits(t, 1).Stderr, "the token is not known")
}
