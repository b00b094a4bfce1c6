package review

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/render"
)

// placed is the policies of one commit, and where they go.
type placed struct {
	content map[placement.Name]render.Map
	units   map[placement.Name]contract.UnitID
	reach   map[placement.Name]map[string]placement.Chance
}

func (c *comparison) place(in func(*unit) *version) placed {
	p := placed{content: map[placement.Name]render.Map{}, units: map[placement.Name]contract.UnitID{}}
	var objects []render.Object
	var clusters []placement.Cluster
	for _, u := range c.units {
		v := in(u)
		if v == nil {
			continue
		}
		for _, o := range v.kept {
			at := o.Ref()
			if placement.Concerns(kube.GroupOf(at.ObjectKind), at.Kind) {
				objects = append(objects, o)
			}
			if name := (placement.Name{Namespace: at.Namespace, Name: at.Name}); at.ObjectKind == kube.Policy {
				p.content[name], p.units[name] = o.Object, u.id
			}
		}
		if u.id.Kind == contract.KindSite {
			clusters = append(clusters, placement.Cluster{Name: u.id.Name, Labels: apply.LabelsInService(u.id.Name, v.labels)})
		}
	}
	if len(objects) > 0 {
		// Some policies bind a site only until it is Ready, and others only from then on.
		p.reach = placement.NewIndex([]*placement.Outline{placement.NewOutline(objects)}).Reach(clusters, kube.LabelDone)
	}
	return p
}

// policies returns those that change, or that gain or lose a site.
func (c *comparison) policies(ctx context.Context) ([]Policy, error) {
	policies := []Policy{}
	if !slices.ContainsFunc(c.units, (*unit).concernsPolicies) {
		return policies, nil
	}
	before, after := c.place(func(u *unit) *version { return u.was }), c.place(func(u *unit) *version { return u.is })
	enforcing, err := c.enforcing(ctx)
	names := maps.Clone(before.units)
	maps.Copy(names, after.units)
	for name, id := range names {
		p := Policy{Namespace: name.Namespace, Name: name.Name, Unit: id, AlwaysEnforces: enforcing[name]}
		had, has := before.reach[name], after.reach[name]
		p.Gains, p.Loses = onlyIn(has, had), onlyIn(had, has)
		p.compare(before.content[name], after.content[name])
		undecided := slices.Contains(slices.Collect(maps.Values(has)), placement.Unreported)
		if p.Change == Unchanged && len(p.Gains)+len(p.Loses) == 0 && (!undecided || !c.byID[id].movesPolicies()) {
			continue
		}
		p.Reaches = onlyIn(has, nil)
		p.Undecided = slices.DeleteFunc(slices.Clone(p.Reaches), func(site string) bool { return has[site] == placement.Certain })
		policies = append(policies, p)
	}
	slices.SortFunc(policies, func(a, b Policy) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return policies, err
}

func (u *unit) concernsPolicies() bool {
	return u.change == Added || u.change == Removed || u.change == Changed && !maps.Equal(u.was.labels, u.is.labels) ||
		slices.ContainsFunc(u.objects, func(o Object) bool { return placement.Concerns(kube.GroupOf(o.ObjectKind), o.Kind) })
}

// movesPolicies reports whether the unit changes a placement or a binding.
func (u *unit) movesPolicies() bool {
	return slices.ContainsFunc(u.objects, func(o Object) bool {
		return o.ObjectKind != kube.Policy && placement.Concerns(kube.GroupOf(o.ObjectKind), o.Kind)
	})
}

// enforcing returns the checkout's policies that always enforce.
func (c *comparison) enforcing(ctx context.Context) (map[placement.Name]bool, error) {
	ofPolicy := func(at contract.ObjectRef) bool { return slices.Contains(kube.PolicyKinds, at.ObjectKind) }
	target, err := kube.Imagine(ctx, c.newHub(func(u *unit) *version {
		if u.is == nil || !slices.ContainsFunc(u.is.refs, ofPolicy) {
			return nil
		}
		return u.is
	}))
	if err != nil {
		return nil, err
	}
	policies, err := policy.Enforcing(ctx, target.Cache)
	names := map[placement.Name]bool{}
	for _, at := range policies {
		names[placement.Name{Namespace: at.Namespace, Name: at.Name}] = true
	}
	return names, err
}

func (p *Policy) compare(before, after render.Map) {
	switch {
	case before == nil:
		p.Change = Added
	case after == nil:
		p.Change = Removed
	case render.Equal(before, after):
		p.Change = Unchanged
		return
	default:
		p.Change = Changed
	}
	hadOwn, had := partsOf(before)
	hasOwn, has := partsOf(after)
	if p.Objects = compareParts(had, has); p.Change == Changed {
		p.Fields = apply.DiffWhole(hadOwn, hasOwn)
	}
}

// onlyIn returns, sorted, the sites that others lacks.
func onlyIn(some, others map[string]placement.Chance) []string {
	sites := []string{}
	for site := range some {
		if _, has := others[site]; !has {
			sites = append(sites, site)
		}
	}
	slices.Sort(sites)
	return sites
}

func bySite(policies []Policy) (gained, lost map[string][]string) {
	gained, lost = map[string][]string{}, map[string][]string{}
	for _, p := range policies {
		id := p.id()
		for _, site := range p.Gains {
			gained[site] = append(gained[site], id)
		}
		for _, site := range p.Loses {
			lost[site] = append(lost[site], id)
		}
	}
	return gained, lost
}

// undecided covers what the guards cannot see here: a policy that is placed by a label that only the hub has, such as the version.
func (c *comparison) undecided(policies []Policy, known []Action) (actions []Action) {
	type pair struct {
		policy contract.ObjectRef
		site   string
	}
	certain := map[pair]bool{}
	for _, a := range known {
		for _, site := range a.Sites {
			certain[pair{a.Object, site}] = true
		}
	}
	for _, p := range policies {
		at, everywhere := kube.Ref(kube.Policy, p.Namespace, p.Name), p.Change != Unchanged || c.byID[p.Unit].movesPolicies()
		for _, site := range p.Undecided {
			_, gained := slices.BinarySearch(p.Gains, site)
			if p.AlwaysEnforces && (everywhere || gained) && c.isLive(site) && !certain[pair{at, site}] {
				actions = append(actions, Action{Effect: MayEnforce, Object: at, Sites: []string{site}})
			}
		}
	}
	return actions
}
