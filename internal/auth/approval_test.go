package auth

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

var (
	now            = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	oldKey, newKey = strings.Repeat("o", MinKeyLength), strings.Repeat("n", MinKeyLength)
)

func unit(name, incarnation string, held ...string) contract.Status {
	status := contract.Status{Incarnation: incarnation, Held: held}
	status.UnitID = contract.Site(name)
	return status
}

func issue(t *testing.T, keys Keys, terms Terms) string {
	token, err := keys.Issue(terms, "kari", now.Add(time.Minute))
	require.NoError(t, err)
	return token
}

func TestAnApprovalCoversOnlyWhatItWasIssuedFor(t *testing.T) {
	type command = contract.Command
	oslo := unit("oslo", "life1", "a")
	deprovision := TermsForDestructive(oslo, "deprovision", command{Confirm: "oslo"})
	prune := TermsForDestructive(oslo, "deprovision", command{Mode: contract.ModePrune})
	force := TermsForDestructive(oslo, "force", command{Finalizers: []string{"a", "b"}})
	for i, c := range []struct {
		issued, asked Terms
		refusal       string
	}{
		{deprovision, TermsForDestructive(unit("oslo", "life1"), "deprovision", command{Confirm: "oslo", Mode: contract.ModeDelete, By: "x", Reason: "y", Approval: "z"}), ""},
		{force, TermsForDestructive(oslo, "force", command{Finalizers: []string{"b", "a"}}), ""},
		{deprovision, TermsForDestructive(unit("bergen", "life1"), "deprovision", command{Confirm: "oslo"}), "not for deprovision of site/bergen"},
		{deprovision, TermsForDestructive(oslo, "reinstall", command{Confirm: "oslo"}), "not for reinstall of site/oslo"},
		{deprovision, TermsForDestructive(oslo, "deprovision", command{Confirm: "oslo", Mode: contract.ModeRelease}), "another mode"},
		{deprovision, TermsForDestructive(unit("oslo", "life2"), "deprovision", command{Confirm: "oslo"}), "provisioned anew"},
		{prune, TermsForDestructive(unit("oslo", "life1", "a", "b"), "deprovision", command{Mode: contract.ModePrune}), "holds back has changed"},
		{force, TermsForDestructive(oslo, "force", command{Finalizers: []string{"a", "c"}}), "finalizers"},
		{TermsForDestructive(oslo, "remove-node", command{Confirm: "w1"}), TermsForDestructive(oslo, "remove-node", command{Confirm: "w2"}), "node"},
		{TermsFor("site/oslo", "upgrade", contract.UpgradeRequest{To: "4.19.3"}), TermsFor("site/oslo", "upgrade", contract.UpgradeRequest{To: "4.19.3", Force: true}), "request"},
		{TermsFor("rollout/r", "Rollout", contract.RolloutRequest{Approval: true}), TermsFor("rollout/r", "Rollout", contract.RolloutRequest{}), "request"},
	} {
		grant, err := Keys{newKey}.Verify(issue(t, Keys{newKey}, c.issued), c.asked, now)
		if c.refusal == "" {
			require.NoError(t, err, i)
			require.Equal(t, "kari", grant.By)
		} else {
			require.ErrorContains(t, err, c.refusal, i)
		}
	}
}

func TestOnlyAWholeFreshApprovalByAListedKeyCounts(t *testing.T) {
	terms := TermsFor("site/oslo", "pause", contract.Command{})
	token := issue(t, Keys{oldKey, newKey}, terms)
	_, err := Keys{newKey, oldKey}.Verify(" "+token+"\r\n", terms, now)
	require.NoError(t, err, "any key verifies")
	_, err = Keys{newKey}.Verify(token, terms, now)
	require.ErrorContains(t, err, "not signed with", "the first key signs")
	_, err = Keys{oldKey}.Verify(token, terms, now.Add(time.Minute))
	require.ErrorContains(t, err, "expired at 2030-01-01T00:01:00Z")

	unsigned, err := jwt.NewWithClaims(jwt.SigningMethodNone, claims{jwt.RegisteredClaims{ExpiresAt: jwt.NewNumericDate(now.Add(time.Hour))}, terms}).SignedString(jwt.UnsafeAllowNoneSignatureType)
	require.NoError(t, err)
	for _, bad := range []string{unsigned, token[:len(token)/2], token[:len(token)-4], "yes"} {
		_, err = Keys{oldKey}.Verify(bad, terms, now)
		require.Error(t, err, bad)
	}
	_, err = Keys{}.Verify(token, terms, now)
	require.Error(t, err)
}

func TestAShortKeyIsRefusedAndNotQuoted(t *testing.T) {
	require.NoError(t, Keys{oldKey, newKey}.Check())
	require.EqualError(t, Keys{oldKey, "hunter2"}.Check(), "approval key 2 has fewer than 32 characters; make one with 'openssl rand -hex 32'")
}
