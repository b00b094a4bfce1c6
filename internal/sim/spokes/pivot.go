package spokes

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/blang/semver/v4"
)

const (
	autoRollbackPrefix = "auto-rollback-on-failure.lca.openshift.io/"
	// defaultMonitorSeconds are counted as steps.
	defaultMonitorSeconds = 1800
	// rollbackLife stands for what is left of the old system's kubelet certificates.
	rollbackLife = 20 * 24 * time.Hour
)

// System is the operating system, with its etcd, that a spoke has booted.
type System struct {
	// ID is 0 for the one that was installed, and counts up with each pivot.
	ID int
	// Version is that of its seed, and Bare whether the seed had none of the site's configuration.
	Version string
	Bare    bool
}

type system struct {
	System
	// starting is true until its operators are available, and upgraded once the agent has completed on it.
	starting, upgraded bool
	noKlusterlet       bool
}

// stateroot is a system with all that is on it.
type stateroot struct {
	system
	version   clusterVersion
	completed semver.Version
	operators []*operator
	pools     []*pool
	olm       []*olmOperator
	acks      configMap
	plain     []*plain
}

// export is what the old system leaves for the new one.
type export struct {
	objects    []*plain
	klusterlet bool
}

func (c *cluster) upgradeTasks() []task {
	a := &c.agent
	var carried export
	return slices.Concat([]task{
		{says: "Backup of application data is in progress", steps: 2, hold: "backup", waits: c.unready, then: func() {
			var cause string
			if carried, cause = c.export(); cause != "" {
				a.fail(cause)
				return
			}
			a.say("Exporting the cluster's configuration")
			a.save()
		}},
		{steps: 1, hold: "export", then: func() { a.down = true }},
		{steps: outageSteps, hold: "reboot", then: func() {
			c.bootSeed()
			c.reconfigure()
		}},
	}, c.bootTasks(), []task{
		{says: "Waiting for the platform to start", steps: 2, then: func() { a.booted.starting = false }},
		{says: "Applying the manifests", steps: 2, waits: c.unhealthy},
		{says: "Restore of application data is in progress", steps: 4, hold: "restore", then: func() { c.restore(carried) }},
		{steps: 1, waits: c.unfinished, then: func() {
			a.booted.upgraded = true
			a.complete()
		}},
	})
}

func (c *cluster) export() (carried export, cause string) {
	spec := c.agent.ibu.Spec
	if c.faults.has(faultPivot, "backup") {
		return carried, "failed to back up: a Backup ended PartiallyFailed"
	}
	for _, obstacle := range []func() string{c.badBackups, c.badExtraManifests, c.badCount} {
		if cause := obstacle(); cause != "" {
			return carried, cause
		}
	}
	content, _ := c.manifestsIn(spec.OADPContent)
	made := ofKind(content, backups)
	carried.klusterlet = slices.ContainsFunc(made, func(m manifest) bool { return m.includes(klusterletNamespace) })
	for _, p := range c.plain {
		if slices.ContainsFunc(made, func(m manifest) bool { return m.holds(p) }) {
			carried.objects = append(carried.objects, p)
		}
	}
	extra, _ := c.manifestsIn(spec.ExtraManifests)
	for _, m := range extra {
		carried.objects = append(carried.objects, m.plain)
	}
	return carried, ""
}

func (a *agent) save() {
	saved := a.ibu
	saved.Metadata.Annotations = maps.Clone(saved.Metadata.Annotations)
	a.saved = &saved
}

// bootTasks bring the API back, then the IBU, and then its status.
func (c *cluster) bootTasks() []task {
	a := &c.agent
	return []task{
		{then: func() { a.down, a.missing, c.outage = false, true, outageSteps/3 }},
		{steps: 1, then: func() {
			a.ibu = imageBasedUpgrade{header: newHeader(imageBasedUpgrades, "", "upgrade"), Spec: a.saved.Spec}
			a.ibu.Metadata.UID, a.ibu.Metadata.Annotations = rand.Text(), a.saved.Metadata.Annotations
			a.saved, a.missing = nil, false
		}},
		{steps: 1, then: func() { a.ibu.Status = &a.status }},
	}
}

// bootSeed replaces the cluster by the seed's, but for its identity.
func (c *cluster) bootSeed() {
	a, version := &c.agent, semver.MustParse(c.agent.saved.Spec.Seed.Version)
	old := &stateroot{a.booted, c.version, c.completed, c.operators, c.pools, c.olm, c.acks, c.plain}
	a.previous, a.systems, a.uptime = old, a.systems+1, 0
	seed := newCluster("seed", version, 1, 0)
	seed.version.Spec.ClusterID = c.version.Spec.ClusterID
	seed.version.Spec.Channel = fmt.Sprintf("stable-%d.%d", version.Major, version.Minor)
	for _, o := range old.olm {
		same := &olmOperator{subscription: o.subscription, channel: o.subscription.Spec.Channel}
		head, _ := seed.next(same)
		same.propose(head)
		same.install()
		same.csv.Status.Phase, same.csv.Status.Message = "Succeeded", ""
		seed.olm = append(seed.olm, same)
	}
	fresh := system{System: System{a.systems, version.String(), c.faults.has(faultSeed, "bare")}, starting: true, noKlusterlet: true}
	c.boot(&stateroot{fresh, seed.version, version, seed.operators, seed.pools, seed.olm, seed.acks, nil})
	expires := time.Now().Add(rollbackLife)
	if c.faults.has(faultRollback, "expired") {
		expires = time.Now().Add(-time.Hour)
	}
	a.status.RollbackExpiration = expires.UTC().Format(time.RFC3339)
	a.note("pivoted to " + version.String())
}

func (c *cluster) boot(s *stateroot) {
	c.agent.booted, c.version, c.channel = s.system, s.version, s.version.Spec.Channel
	c.desired, c.completed, c.updating = s.completed, s.completed, false
	c.operators, c.pools, c.olm, c.acks, c.plain = s.operators, s.pools, s.olm, s.acks, s.plain
}

// triggers reports whether a trigger of the automatic rollback is on.
func (a *agent) triggers(name string) bool {
	return a.ibu.Metadata.Annotations[autoRollbackPrefix+name] != "Disabled"
}

// reconfigure gives the seed the site's identity, before its API starts.
func (c *cluster) reconfigure() {
	a := &c.agent
	switch {
	case c.faults.has(faultPivot, "uncontrolled"):
		c.rollBack("Uncontrolled rollback")
	case !c.faults.has(faultPivot, "post-reboot-config"):
	case a.triggers("post-reboot-config"):
		c.rollBack("Rollback due to postpivot failure: failed to run recert")
	default:
		broken := func() string {
			return when(c.faults.has(faultPivot, "post-reboot-config"), "The node is not configured")
		}
		a.tasks = slices.Insert(a.tasks, 0, task{waits: broken})
	}
}

func (c *cluster) restore(carried export) {
	a, cause := &c.agent, "a Restore ended PartiallyFailed"
	if c.storageDown() && len(a.ibu.Spec.OADPContent) > 0 {
		cause = storageTrouble
	} else if !c.faults.has(faultPivot, "upgrade-completion") {
		for _, p := range carried.objects {
			c.plain = slices.DeleteFunc(c.plain, func(q *plain) bool { return q.is(p.Kind, p.Metadata.Namespace, p.Metadata.Name) })
			c.plain = append(c.plain, p)
		}
		a.booted.noKlusterlet = !carried.klusterlet
		return
	}
	if a.triggers("upgrade-completion") {
		c.rollBack("Rollback due to restore failure: " + cause)
	} else {
		a.fail(cause)
	}
}

func (c *cluster) unfinished() string {
	if c.faults.has(faultPivot, "init-monitor") {
		return "Waiting for system to stabilize: the node is not yet ready"
	}
	return c.unhealthy()
}

// monitor is the init monitor, and reports whether it is counting. A stage that a fault holds takes no time.
func (c *cluster) monitor() bool {
	a := &c.agent
	if a.stage != stageUpgrade || a.previous == nil || a.booted.upgraded || a.uptime < 0 || !a.triggers("init-monitor") {
		return false
	}
	if len(a.tasks) > 0 && c.faults.has(faultHoldStage, a.tasks[0].hold) {
		return false
	}
	limit := defaultMonitorSeconds
	if set := a.ibu.Spec.AutoRollback; set != nil && set.Timeout > 0 {
		limit = set.Timeout
	}
	if a.uptime++; a.uptime > limit || len(a.tasks) == 1 && c.faults.has(faultPivot, "init-monitor") {
		c.rollBack(fmt.Sprintf("Rollback due to LCA Init Monitor timeout, after %s", time.Duration(limit)*time.Second))
	}
	return true
}

// rollBack is an automatic rollback, which leaves the stage at Upgrade.
func (c *cluster) rollBack(cause string) {
	a := &c.agent
	a.fail(cause)
	a.tasks = c.returnTasks()
}

func (c *cluster) returnTasks() []task {
	a := &c.agent
	if a.saved == nil {
		a.save()
	}
	a.down, a.steps, a.uptime = true, 0, -1
	return slices.Concat([]task{{steps: outageSteps, hold: "rollback", then: func() {
		c.boot(a.previous)
		a.previous, a.status.RollbackExpiration = nil, ""
		a.note("rolled back to " + c.completed.String())
	}}}, c.bootTasks())
}

// rollbackTasks are those of the stage Rollback, which checks no health.
func (c *cluster) rollbackTasks() []task {
	a := &c.agent
	a.set(stageUpgrade.inProgress(), false, "Failed", "Rollback requested")
	a.set(stageUpgrade.completed(), false, "Failed", "Rollback requested")
	return []task{{says: "Initiating rollback", steps: 2, then: func() {
		if c.faults.has(faultRollback, "fail") {
			a.fail("failed to make the old stateroot the default: ostree admin set-default failed")
			return
		}
		a.tasks = append(c.returnTasks(), task{steps: 1, then: a.complete})
	}}}
}

// heard reports whether the klusterlet runs.
func (c *cluster) heard() bool { return !c.agent.down && !c.agent.booted.noKlusterlet }

// Heard reports whether a spoke's klusterlet runs, which it does not during a pivot, or after one that did not restore it.
func (f *Fleet) Heard(name string) bool {
	heard := true
	f.find(name).read(func(c *cluster) { heard = c.heard() })
	return heard
}

// System returns the system that a spoke has booted.
func (f *Fleet) System(name string) (booted System) {
	f.find(name).read(func(c *cluster) { booted = c.agent.booted.System })
	return booted
}

// TakeEvents returns what a spoke's Lifecycle Agent has done since the last call.
func (f *Fleet) TakeEvents(name string) (events []string) {
	f.find(name).read(func(c *cluster) { events, c.agent.events = c.agent.events, nil })
	return events
}
