package install

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func record(t *testing.T, kind contract.ObjectKind, name, fields string) *kube.Record {
	object := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte("{kind: "+kind.Kind+", "+fields+"}"), object))
	object.SetName(name)
	return kube.RecordOf(kind, object)
}

func TestAnInstallByHiveItselfIsFollowed(t *testing.T) {
	judge := func(conditions string) wire.Install {
		return installObjects{deployment: record(t, kube.ClusterDeployment, "oslo", "status: {conditions: ["+conditions+"]}")}.judge("oslo")
	}
	running := judge(`{type: Provisioned, status: "False", message: provision 0 runs}`)
	require.Equal(t, wire.StageInstalling, running.Stage)
	require.Contains(t, running.Message, "provision 0 runs")
	failed := judge(`{type: ProvisionStopped, status: "True"}, {type: ProvisionFailed, status: "True", message: over quota}`)
	require.Equal(t, wire.StageFailed, failed.Stage)
	require.Contains(t, failed.Message, "over quota")
}

func TestInstallVerdicts(t *testing.T) {
	const (
		running   = `{type: Completed, status: "False", reason: InstallationInProgress, message: in progress}`
		unchecked = `{type: Validated, status: "False", message: no NTP}`
		available = `status: {conditions: [{type: ManagedClusterConditionAvailable, status: "True"}]}`
	)
	for name, c := range map[string]struct {
		installed                 bool
		conditions, host, cluster string
		stage                     wire.Stage
		says                      string
	}{
		"no status yet":          {stage: wire.StagePreparing, says: "take up AgentClusterInstall"},
		"every healthy start":    {conditions: unchecked, stage: wire.StagePreparing, says: "no NTP"},
		"a missing image set":    {conditions: unchecked + `, {type: SpecSynced, status: "False", message: image set not found}`, stage: wire.StagePreparing, says: "image set not found"},
		"on hold":                {conditions: `{type: Completed, status: "False", reason: InstallationOnHold}`, stage: wire.StagePreparing, says: "holdInstallation"},
		"a wrong BMC password":   {conditions: unchecked, host: `errorType: registration error, errorMessage: HTTP 401`, stage: wire.StagePreparing, says: "registration error: HTTP 401"},
		"under way":              {conditions: running, stage: wire.StageInstalling, says: "installer: what the installer says"},
		"success also stops":     {conditions: `{type: Completed, status: "True"}, {type: Stopped, status: "True"}`, stage: wire.StageInstalling, says: "Hive"},
		"failed":                 {conditions: `{type: Failed, status: "True", message: hosts in error}, {type: Stopped, status: "True"}`, stage: wire.StageFailed, says: "hosts in error"},
		"cancelled, not failed":  {conditions: `{type: Failed, status: "False"}, {type: Stopped, status: "True", message: cancelled}`, stage: wire.StageFailed, says: "cancelled"},
		"timed out, not stopped": {conditions: `{type: Failed, status: "True", reason: ClusterInstallationTimedOut}`, stage: wire.StageFailed, says: "TimedOut"},
		"restored, no status":    {installed: true, cluster: `status: {}`, stage: wire.StageImporting, says: "to be available"},
		"no ManagedCluster":      {installed: true, stage: wire.StageImporting, says: "does not exist"},
		"unknown is no success":  {installed: true, cluster: strings.Replace(available, `"True"`, "Unknown, message: lease lapsed", 1), stage: wire.StageImporting, says: "lease lapsed"},
		"available":              {installed: true, cluster: available, stage: wire.StageAvailable},
	} {
		t.Run(name, func(t *testing.T) {
			objects := installObjects{
				deployment: &kube.Record{Details: &kube.Details{}},
				install:    record(t, kube.AgentClusterInstall, "oslo", `status: {debugInfo: {stateInfo: what the installer says}, conditions: [`+c.conditions+`]}`),
				hosts:      []*kube.Record{record(t, kube.Host, "node", "status: {"+c.host+"}")},
			}
			if objects.deployment.Spec.Installed = c.installed; c.cluster != "" {
				objects.cluster = record(t, kube.ManagedCluster, "oslo", c.cluster)
			}
			verdict := objects.judge("oslo")
			require.Equal(t, c.stage, verdict.Stage)
			require.Contains(t, verdict.Message, c.says)
			require.Equal(t, c.host != "", verdict.Trouble == contract.TroubleHost)
		})
	}
}

func TestAnInstallerThatWaitsForSomebodyIsATrouble(t *testing.T) {
	install := record(t, kube.AgentClusterInstall, "oslo", `status: {debugInfo: {state: installing-pending-user-action, stateInfo: fix the boot order}}`)
	require.Equal(t, wire.Install{Stage: wire.StageInstalling, Message: "waiting for the installer: fix the boot order", Trouble: contract.TroubleHost},
		installObjects{deployment: &kube.Record{Details: &kube.Details{}}, install: install}.judge("oslo"))
}
