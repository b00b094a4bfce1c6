package gitrepo

import "testing"

func generator(policy string) string {
	return `{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, metadata: {name: all}, policyDefaults: {namespace: ztp},
  policies: [{name: ` + policy + `, manifests: [{path: .object.yaml}]}]}`
}

func TestASetWithAnUnreadableMemberDeletesNothing(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	h.push("a", generator("a"), ".object", secret("spoke"))
	h.push("a", broken, "b", generator("b"))
	h.push()
	h.says(map[string]string{"ztp/all": "partial"})

	h.base, h.witnesses = "", nil
	h.push("a", generator("a")+"]")
	h.says(map[string]string{"ztp/all": "partial"})

	h.push("a", generator("a"))
	h.says(map[string]string{"ztp/all": "defined"})
}
