package contract

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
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
	// Hubs are those that have this content, in a rollout that began with several.
	Hubs []string `json:"hubs,omitempty"`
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
		text = append(text, policy.Policy+" "+policy.Content+strings.Join(policy.Hubs, " ")+"\n"...)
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

// On returns the part that holds on one hub, as that hub reads it.
func (p Pin) On(hub string) (own Pin) {
	for _, pinned := range p {
		if len(pinned.Hubs) == 0 || slices.Contains(pinned.Hubs, hub) {
			pinned.Hubs = nil
			own = append(own, pinned)
		}
	}
	return own
}

// With returns the pin with that of a further hub.
func (p Pin) With(hub string, own Pin) Pin {
	p = slices.Clone(p)
	for _, pinned := range own {
		i := slices.IndexFunc(p, func(other PinnedPolicy) bool { return other.Policy == pinned.Policy && other.Content == pinned.Content })
		if i < 0 {
			i, p = len(p), append(p, pinned)
		}
		p[i].Hubs = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(p[i].Hubs), hub))))
	}
	slices.SortFunc(p, func(a, b PinnedPolicy) int { return strings.Compare(a.Policy+" "+a.Content, b.Policy+" "+b.Content) })
	return p
}
