package wire

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

// The filled sighting has every field set, also one that was added since this value was recorded.
func TestANewFieldChangesNoFingerprint(t *testing.T) {
	s := filled(Sighting{}).(*Sighting)
	// These count only on the few sites that have one.
	s.Hazards, s.Unrendered = Hazards{}, ""
	// A site that the first release left has to look once, to learn its labels.
	s.Labels = nil
	require.Equal(t, "d64c525d172e1710", s.Fingerprint())
}

func TestWhatASightingSaysChangesItsFingerprint(t *testing.T) {
	compliance := func(c contract.Compliance) Sighting { return Sighting{Propagation: Propagation{Compliance: &c}} }
	seen := map[string]Sighting{}
	for _, s := range []Sighting{
		{}, {NeedsChanged: true}, {Drifted: true}, {Remains: true}, {Unrendered: "a"}, {Labels: map[string]string{"a": "b"}}, {Disputes: []contract.Problem{{Cause: "a"}}},
		{Install: Install{Stage: "a"}}, {Install: Install{Message: "a"}}, {Install: Install{Configured: true}},
		{Install: Install{Version: "a"}}, {Install: Install{Joining: "a"}}, {Propagation: Propagation{Waiting: "a"}},
		{Hazards: Hazards{Protected: true}}, {Hazards: Hazards{External: true}}, {Hazards: Hazards{WipeAsked: []string{"a"}}},
		compliance(contract.Compliance{}), compliance(contract.Compliance{Clusters: 1}), compliance(contract.Compliance{Compliant: 1}),
		compliance(contract.Compliance{NonCompliant: []string{"a"}}), compliance(contract.Compliance{Unknown: []string{"a"}}),
	} {
		require.NotContains(t, seen, s.Fingerprint(), "%+v", s)
		seen[s.Fingerprint()] = s
	}
	require.Equal(t, Sighting{}.Fingerprint(), Sighting{Disputes: []contract.Problem{}}.Fingerprint(), "history turns an empty list to nil")
}
