package contract

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// MaxPinnedPolicies is how many policies a rollout's names may match.
const MaxPinnedPolicies = 100

// PinnedPolicy is one version of a root policy.
type PinnedPolicy struct {
	// Policy is "<namespace>/<name>".
	Policy string `json:"policy"`
	// Content is a digest of its templates.
	Content string `json:"content"`
	// Repo and Commit are where it was read. They are empty for a policy that was read from the hub.
	Repo   string `json:"repo,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// IsNamed reports whether name, which is "<name>" or "<namespace>/<name>", names the policy.
func (p PinnedPolicy) IsNamed(name string) bool {
	return p.Policy == name || strings.HasSuffix(p.Policy, "/"+name)
}

// Pin is the content of a rollout's policies, sorted by their names.
type Pin []PinnedPolicy

// Digest is equal for two pins with the same content, whatever their commits.
func (p Pin) Digest() string {
	var text []byte
	for _, policy := range p {
		text = append(text, policy.Policy+" "+policy.Content+"\n"...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// Of returns the entry of "<namespace>/<name>", which is zero if there is none.
func (p Pin) Of(policy string) PinnedPolicy {
	for _, pinned := range p {
		if pinned.Policy == policy {
			return pinned
		}
	}
	return PinnedPolicy{}
}
