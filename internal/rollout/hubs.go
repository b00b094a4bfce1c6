package rollout

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Ref returns how a workflow refers to the roster of the named rollout.
func (r Roster) Ref(name string) wire.RosterRef {
	return wire.RosterRef{
		Rollout: name, ID: r.ID, Sites: len(r.Sites), Canaries: r.Canaries, Unmanaged: r.Unmanaged, Rules: wire.RolloutRules,
		Digest: digestOf(r.Sites), Hubs: r.Hubs, Absent: r.Absent,
	}
}

func digestOf(sites []Site) string {
	sum := sha256.New()
	for _, site := range sites {
		sum.Write([]byte(site.Name + "\n"))
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// For returns the roster as a reference knows it, and false if it is another. A hub may have one from an attempt that was cut
// off, or one that has grown since the reference was made.
func (r Roster) For(ref wire.RosterRef) (Roster, bool) {
	if r.ID != ref.ID || ref.Digest == "" {
		return r, r.ID == ref.ID
	}
	outdated := slices.ContainsFunc(r.Absent, func(hub string) bool { return !slices.Contains(ref.Absent, hub) })
	if outdated || len(r.Sites) < ref.Sites || digestOf(r.Sites[:ref.Sites]) != ref.Digest {
		return r, false
	}
	r.Sites, r.Unmanaged, r.Hubs, r.Absent = slices.Clip(r.Sites[:ref.Sites]), ref.Unmanaged, ref.Hubs, ref.Absent
	return r, true
}

// Unseen returns the named sites that may be on a hub which has not answered yet.
func (r Roster) Unseen() (names []string) {
	for _, site := range r.Sites {
		if r.Awaits(site) {
			names = append(names, site.Name)
		}
	}
	return names
}

// Awaits reports whether a site is among the Unseen.
func (r Roster) Awaits(site Site) bool {
	return len(r.Absent) > 0 && site.Hub == "" || slices.Contains(r.Absent, site.Hub)
}

// With adds the share of a hub that was absent. Every site keeps its index.
func (r Roster) With(hub string, share Roster) Roster {
	index := map[string]int{}
	for i, site := range r.Sites {
		index[site.Name] = i
	}
	r.Sites = slices.Clone(r.Sites)
	for _, site := range share.Sites {
		if i, listed := index[site.Name]; !listed {
			r.Sites = append(r.Sites, site)
		} else if r.Awaits(r.Sites[i]) {
			r.Sites[i] = site
		}
	}
	if r.Unmanaged += share.Unmanaged; len(share.Sites) > 0 && !slices.Contains(r.Hubs, hub) {
		r.Hubs = slices.Concat(r.Hubs, []string{hub})
	}
	r.Absent = slices.DeleteFunc(slices.Clone(r.Absent), func(name string) bool { return name == hub })
	return r
}

// groupsOn returns the site's groups, of which that by hub follows it when it moves.
func (s Site) groupsOn(rules []contract.RolloutSpread) []*string {
	i := slices.IndexFunc(rules, func(rule contract.RolloutSpread) bool { return rule.Label == contract.LabelHub })
	if i < 0 || s.Now == "" || s.Now == s.Hub {
		return s.Groups
	}
	groups := slices.Clone(s.Groups)
	groups[i] = &s.Now
	return groups
}

// ChangeOf compares a pin with what the hubs that answer have now. One that does not is taken to change along with a hub
// that had the same content, so that a resume need not start over once more when it is back.
func ChangeOf(check wire.PinCheck, now map[string]contract.Pin) (change wire.PinChange) {
	hubs, successors := check.Hubs, map[string]contract.Pin{}
	for _, hub := range slices.Sorted(maps.Keys(now)) {
		was := check.Pin.On(hub)
		if what := Changes(was, now[hub]); what != "" {
			if successors[was.Digest()] = now[hub]; len(hubs) == 0 {
				return wire.PinChange{What: what, Now: now[hub]}
			}
			change.What = cmp.Or(change.What, contract.Clip("on hub "+hub+", "+what))
		}
	}
	for i := 0; i < len(hubs) && change.What != ""; i++ {
		pin, answers := now[hubs[i]]
		if was := check.Pin.On(hubs[i]); !answers {
			if pin, answers = successors[was.Digest()]; !answers {
				pin = was
			}
		}
		change.Now = change.Now.With(hubs[i], pin)
	}
	return change
}
