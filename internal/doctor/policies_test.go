package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

func TestItSaysWhoEnforcesThePoliciesOfNewSites(t *testing.T) {
	unfinished := &kube.Record{Kind: kube.ClusterGroupUpgrade, Details: &kube.Details{}}
	unfinished.Name, unfinished.Status.Conditions = "oslo", []kube.Condition{{Type: "Progressing", Status: "True"}}
	for _, c := range []struct {
		setting string
		runs    bool
		left    []*kube.Record
		status  Status
		says    string
	}{
		{"auto", true, nil, OK, "it enforces"},
		{"on", true, nil, OK, "it enforces"},
		{"off", true, nil, Warning, "both enforce"},
		{"auto", false, []*kube.Record{{Details: &kube.Details{}}}, OK, "ztpflow enforces"},
		{"on", false, nil, Failed, "nothing enforces"},
		{"off", false, []*kube.Record{{Details: &kube.Details{}}, unfinished}, Warning, "ClusterGroupUpgrade oslo"},
	} {
		finding := judgeTALM(c.setting, c.runs, c.left)
		assert.Equal(t, c.status, finding.Status, "%+v", c)
		assert.Contains(t, finding.Message, c.says)
	}
}
