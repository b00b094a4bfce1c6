package spokes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	ibuPath = "apis/lca.openshift.io/v1/imagebasedupgrades/upgrade"
	seedRef = `"seedImageRef":{"image":"registry.example.com/seed:4.20.2","version":"4.20.2"}`
	content = `"oadpContent":[{"namespace":"openshift-adp","name":"backups"}]`
	extras  = `"extraManifests":[{"namespace":"openshift-adp","name":"extra"}]`
	backup  = "{apiVersion: velero.io/v1, kind: Backup, metadata: {name: b}, spec: {includedNamespaces: [%s]}}\n"
	pair    = backup + "---\n{apiVersion: velero.io/v1, kind: Restore, metadata: {name: r}, spec: {backupName: b}}\n"
)

func (c handDriven) send(method, path, contentType, body string) answer {
	r := httptest.NewRequest(method, "/"+path, nil)
	r.Header.Set("Content-Type", contentType)
	return c.answer(r, strings.TrimPrefix(r.URL.Path, "/"), []byte(body))
}

func (c handDriven) put(name, text string) {
	c.t.Helper()
	body := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"a":%q}}`, name, text)
	reply := c.send(http.MethodPatch, "api/v1/namespaces/openshift-adp/configmaps/"+name, applyPatch, body)
	require.Less(c.t, reply.code, 300, string(reply.body))
}

func (c handDriven) edit(body string) answer {
	return c.send(http.MethodPatch, ibuPath, mergePatch, body)
}

func (c handDriven) enter(s stage, f faults, fields ...string) {
	c.t.Helper()
	reply := c.edit(`{"spec":{` + strings.Join(append(fields, fmt.Sprintf(`"stage":%q`, s)), ",") + `}}`)
	require.Equal(c.t, http.StatusOK, reply.code, string(reply.body))
	c.settle(f)
}

// shows is the IBU's conditions and next stages.
func (c handDriven) shows() string {
	var parts []string
	for _, condition := range c.agent.status.Conditions {
		if !strings.HasPrefix(condition.Type, "Prep") || c.agent.stage == stagePrep {
			parts = append(parts, fmt.Sprintf("%s=%s/%s", condition.Type, condition.Status, condition.Reason))
		}
	}
	return fmt.Sprint(strings.Join(parts, " "), " ", c.agent.status.ValidNextStages)
}

func prepared(t *testing.T) handDriven {
	c := drive(t, 1, 0)
	c.put("backups", fmt.Sprintf(pair, klusterletNamespace))
	c.enter(stagePrep, nil, seedRef, content)
	require.Equal(t, "Idle=False/InProgress PrepInProgress=False/Completed PrepCompleted=True/Completed [Idle Upgrade]", c.shows())
	return c
}

func TestOnlyASingleNodeWithTheAgentHasAnIBU(t *testing.T) {
	t.Parallel()
	single, absent := drive(t, 1, 0), drive(t, 1, 0)
	absent.settle(faults{faultAgent: {"absent"}})
	require.Equal(t, http.StatusOK, single.send(http.MethodGet, ibuPath, "", "").code)
	require.Equal(t, "Idle=True/Idle [Prep]", single.shows())
	require.Equal(t, notServed(), absent.send(http.MethodGet, ibuPath, "", ""))
	require.Equal(t, notServed(), drive(t, 3, 0).send(http.MethodGet, ibuPath, "", ""))
}

func TestTheIBURefusesWhatItsCRDDoes(t *testing.T) {
	t.Parallel()
	c := drive(t, 1, 0)
	c.enter(stagePrep, faults{faultHoldStage: {"prep"}}, seedRef)
	require.Equal(t, "Idle=False/InProgress PrepInProgress=True/InProgress [Idle]", c.shows())
	c.settle(faults{faultHoldStage: {"next-stages"}})
	require.True(t, c.agent.finished(stagePrep))
	for spec, refusal := range map[string]string{
		`"stage":"Upgrade"`: "transition is not permitted", `"stage":null`: "transition is not permitted", `"stage":"prep"`: "Unsupported value",
		`"seedImageRef":null`: "spec.seedImageRef while", content: "spec.oadpContent while", `"extraManifests":[]`: "spec.extraManifests while",
		`"autoRollbackOnFailure":{}`: "spec.autoRollbackOnFailure while", `"stage":"Idle","seedImageRef":{"image":""}`: "seedImageRef.image",
		`"stage":"Idle","oadpContent":[{"name":"a"}]`: "Required value",
	} {
		reply := c.edit(`{"metadata":{"annotations":{"a":"b"}},"spec":{` + spec + `}}`)
		require.Equal(t, http.StatusUnprocessableEntity, reply.code, spec)
		require.Contains(t, string(reply.body), refusal)
	}
	require.Empty(t, c.agent.ibu.Metadata.Annotations)
	c.enter(stageIdle, nil, `"seedImageRef":null`)
	require.Equal(t, "Idle=True/Idle [Prep]", c.shows())
	require.Equal(t, []string{"prep started", "prep completed", "aborted"}, c.agent.events)
}

func TestPrepWaitsForHealthAndFailsWithTheCauseInOneCondition(t *testing.T) {
	t.Parallel()
	type attempt struct {
		faults       faults
		spec, config string
	}
	good := fmt.Sprintf(pair, klusterletNamespace)
	cases := map[string]attempt{
		"must be higher":       {spec: `"seedImageRef":{"image":"seed","version":"4.18.5"}`},
		"differs from version": {spec: `"seedImageRef":{"image":"seed:4.19.1","version":"4.19.2"}`},
		`"login" not found`:    {spec: `"seedImageRef":{"image":"seed","version":"4.19.2","pullSecretRef":{"name":"login"}}`},
		`"backups" not found`:  {spec: seedRef + "," + content},
		"paired":               {spec: seedRef + "," + content, config: fmt.Sprintf(backup, "a")},
		"failed to decode":     {spec: seedRef + "," + content, config: "a: ["},
		"OADP operator":        {faults{faultOADP: {"absent"}}, seedRef + "," + content, good},
		"not allowed":          {spec: seedRef + "," + extras, config: "{apiVersion: a/v1, kind: MachineConfig, metadata: {name: a}}"},
		"unauthorized":         {faults: faults{faultPrep: {"private-seed"}}, spec: seedRef},
		"manifest unknown":     {faults: faults{faultPrep: {"pull"}}, spec: seedRef},
		"stateroot setup job":  {faults: faults{faultPrep: {"unpack"}}, spec: seedRef},
		"precache job":         {faults: faults{faultPrep: {"precache"}}, spec: seedRef},
	}
	for name, cause := range seedFaults {
		cases[cause] = attempt{faults: faults{faultPrep: {name}}, spec: seedRef}
	}
	for cause, attempt := range cases {
		c := drive(t, 1, 0)
		if attempt.config != "" {
			c.put("backups", attempt.config)
			c.put("extra", attempt.config)
		}
		c.enter(stagePrep, faults{faultDegraded: {"dns"}}, attempt.spec)
		require.Contains(t, c.agent.condition("PrepInProgress").Message, "not yet ready: dns")
		c.settle(attempt.faults)
		require.Equal(t, "Idle=False/InProgress PrepInProgress=False/Failed PrepCompleted=False/Failed [Idle]", c.shows(), cause)
		require.Contains(t, c.agent.condition("PrepInProgress").Message, cause)
		require.Equal(t, "Prep failed", c.agent.condition("PrepCompleted").Message)
	}
}

func TestAPivotDropsTheAPIMakesTheIBUAgainAndLooksCompleteEarly(t *testing.T) {
	t.Parallel()
	c := prepared(t)
	before, id := c.agent.ibu.Metadata.UID, c.version.Spec.ClusterID
	c.enter(stageUpgrade, faults{faultHoldStage: {"export"}})
	c.enter(stageIdle, faults{faultHoldStage: {"reboot"}})
	require.Equal(t, hangUp, c.send(http.MethodGet, ibuPath, "", ""))
	seen := map[string]bool{}
	c.settle(faults{faultHoldStage: {"restore"}}, func() {
		reply := c.send(http.MethodGet, ibuPath, "", "")
		seen[fmt.Sprint(reply.code, strings.Contains(string(reply.body), `"conditions"`))] = true
		seen["unavailable"] = seen["unavailable"] || c.says("Available").Status == "False"
	})
	require.Equal(t, map[string]bool{"0 false": true, "503 false": true, "404 false": true, "200 false": true, "200 true": true, "unavailable": true}, seen)
	require.Equal(t, "Idle=False/InProgress UpgradeInProgress=True/InProgress [Rollback]", c.shows(), "the late abort is lost")
	require.NotEqual(t, before, c.agent.ibu.Metadata.UID)
	require.EqualValues(t, 1, c.agent.ibu.Metadata.Generation)
	require.Empty(t, c.unhealthy())
	require.Len(t, c.version.Status.History, 1)
	require.Zero(t, c.report())

	c.settle(nil)
	require.Equal(t, "Idle=False/InProgress UpgradeInProgress=False/Completed UpgradeCompleted=True/Completed [Idle Rollback]", c.shows())
	require.Equal(t, Report{"4.20.2", id}, c.report())
	require.Greater(t, c.agent.status.RollbackExpiration, now())
}

func TestWhatNoBackupHoldsIsLost(t *testing.T) {
	t.Parallel()
	c := drive(t, 1, 0)
	c.put("backups", fmt.Sprintf(pair, "shop"))
	c.put("extra", "{apiVersion: v1, kind: ConfigMap, metadata: {name: sent, namespace: nowhere}}")
	for _, create := range [][2]string{{"namespaces", "Namespace"}, {"namespaces/shop/secrets", "Secret"}} {
		body := `{"apiVersion":"v1","kind":"` + create[1] + `","metadata":{"name":"shop"}}`
		require.Equal(t, http.StatusCreated, c.send(http.MethodPost, "api/v1/"+create[0], "", body).code)
	}
	c.enter(stagePrep, nil, seedRef, content, extras)
	require.Contains(t, c.agent.ibu.Metadata.Annotations[warningAnnotation], "nowhere")
	c.enter(stageUpgrade, nil)
	require.True(t, c.agent.finished(stageUpgrade) && c.has(secrets, "shop", "shop") && c.has(configMaps, "nowhere", "sent"))
	require.False(t, c.heard() || c.has(configMaps, oadpNamespace, "backups"))

	c.enter(stageRollback, nil)
	require.Equal(t, "Idle=False/InProgress UpgradeInProgress=False/Failed UpgradeCompleted=False/Failed "+
		"RollbackInProgress=False/Completed RollbackCompleted=True/Completed [Idle]", c.shows())
	require.True(t, c.heard() && c.has(configMaps, oadpNamespace, "backups"))
	require.Equal(t, "4.18.5", c.report().Version)
}

func TestEachAutomaticRollbackLeavesTheStageAtUpgrade(t *testing.T) {
	t.Parallel()
	for trigger, cause := range map[string]string{
		"post-reboot-config": "postpivot failure", "upgrade-completion": "restore failure", "init-monitor": "timeout, after 30m0s",
		"uncontrolled": "Uncontrolled rollback", "backup": "failed to back up",
	} {
		c := prepared(t)
		history := c.version.Status.History
		c.enter(stageUpgrade, faults{faultPivot: {trigger}})
		require.Equal(t, "Idle=False/InProgress UpgradeInProgress=False/Failed UpgradeCompleted=False/Failed [Idle]", c.shows(), trigger)
		require.Contains(t, c.agent.condition("UpgradeInProgress").Message, cause)
		require.Equal(t, history, c.version.Status.History)
		require.Equal(t, "4.18.5", c.report().Version)
		c.enter(stageIdle, nil)
		require.Equal(t, "aborted", c.agent.events[len(c.agent.events)-1])
	}
}

func TestADisabledTriggerLeavesTheNewSystemBooted(t *testing.T) {
	t.Parallel()
	for _, trigger := range []string{"post-reboot-config", "upgrade-completion", "init-monitor"} {
		c := prepared(t)
		c.edit(fmt.Sprintf(`{"metadata":{"annotations":{"%s%s":"Disabled","%[1]sinit-monitor":"Disabled"}}}`, autoRollbackPrefix, trigger))
		c.enter(stageUpgrade, faults{faultPivot: {trigger}})
		require.Equal(t, "4.20.2", c.completed.String(), trigger)
		require.False(t, c.agent.finished(stageUpgrade))
	}
}

func TestTheInitMonitorEndsAPivotThatStaysUnhealthy(t *testing.T) {
	t.Parallel()
	c := drive(t, 1, 0)
	c.enter(stagePrep, nil, seedRef, `"autoRollbackOnFailure":{"initMonitorTimeoutSeconds":60}`)
	c.enter(stageUpgrade, faults{faultHoldStage: {"reboot"}})
	c.settle(faults{faultDegraded: {"dns"}})
	require.Contains(t, c.agent.condition("UpgradeInProgress").Message, "after 1m0s")
	require.Equal(t, "4.18.5", c.completed.String())
}

func TestFinalizingEndsTheWayBackAndFailsUntilAnnotated(t *testing.T) {
	t.Parallel()
	c := prepared(t)
	c.enter(stageUpgrade, faults{faultRollback: {"expired"}, faultDegradedLater: {"dns"}})
	require.Less(t, c.agent.status.RollbackExpiration, now())
	c.enter(stageIdle, c.faults)
	require.Equal(t, "Finalizing", c.agent.condition("Idle").Reason)
	c.settle(faults{faultOADP: {"storage-down"}})
	c.settle(nil)
	require.Equal(t, "FinalizeFailed", c.agent.condition("Idle").Reason)
	require.Empty(t, c.agent.status.ValidNextStages)
	c.edit(`{"metadata":{"annotations":{"` + cleanupAnnotation + `":""}}}`)
	c.settle(nil)
	require.Equal(t, "Idle=True/Idle [Prep]", c.shows())
	require.Equal(t, http.StatusUnprocessableEntity, c.edit(`{"spec":{"stage":"Rollback"}}`).code)
	require.Equal(t, []string{"prep started", "prep completed", "pivoted to 4.20.2", "finalized"}, c.agent.events)
}

func TestPlainObjectsAreWrittenAsOnAnAPIServer(t *testing.T) {
	t.Parallel()
	const (
		path      = "api/v1/namespaces/shop/secrets"
		secret    = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"},"stringData":{"a":"b"}}`
		namespace = `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"shop"}}`
	)
	c := drive(t, 1, 0)
	for _, step := range []struct {
		method, path, contentType, body string
		code                            int
	}{
		{http.MethodPost, path, "", secret, 404},
		{http.MethodPatch, "api/v1/namespaces/shop", applyPatch, namespace, 201},
		{http.MethodPost, path + "?dryRun=All", "", secret, 201},
		{http.MethodPut, path + "/login", "", secret, 404},
		{http.MethodPost, path, "", secret, 201},
		{http.MethodPost, path, "", secret, 409},
		{http.MethodPatch, path + "/login", mergePatch, `{"metadata":{"resourceVersion":"1"}}`, 409},
		{http.MethodPatch, path + "/login", mergePatch, `{"type":"Opaque"}`, 200},
		{http.MethodPut, path + "/login", "", namespace, 400},
	} {
		require.Equal(t, step.code, c.send(step.method, step.path, step.contentType, step.body).code, step)
	}
	var stored struct{ Data map[string][]byte }
	require.NoError(t, json.Unmarshal(c.send(http.MethodGet, path+"/login", "", "").body, &stored))
	require.Equal(t, "b", string(stored.Data["a"]))
	require.Equal(t, http.StatusOK, c.send(http.MethodDelete, "api/v1/namespaces/shop", "", "").code)
	require.Empty(t, c.plain)
}
