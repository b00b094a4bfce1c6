package spokes

import (
	"fmt"
	"slices"

	"github.com/blang/semver/v4"
)

const (
	machineConfig    = "machine-config"
	machineOSConfigs = "machineosconfigs"
	// newInNextMinor appears, with no status, when the first minor update begins.
	newInNextMinor = "olm"
	defaultLevel   = 50
)

var runLevels = []struct {
	level int
	names []string
}{
	{10, []string{"config-operator"}},
	{20, []string{"etcd", "kube-apiserver"}},
	{25, []string{"kube-controller-manager", "kube-scheduler"}},
	{30, []string{"machine-api", "openshift-apiserver"}},
	{defaultLevel, []string{
		"authentication", "console", "image-registry", "ingress", "monitoring", "node-tuning", "operator-lifecycle-manager", "storage",
	}},
	{70, []string{"dns", "network"}},
	{80, []string{machineConfig}},
}

func operatorNames() []string {
	names := []string{newInNextMinor}
	for _, l := range runLevels {
		names = append(names, l.names...)
	}
	return names
}

type operator struct {
	object clusterOperator
	level  int
	// version is empty until a new operator first reports.
	version string
	// steps counts, up to graceSteps, how long the update has waited on it.
	steps int
}

func newOperators(version semver.Version) []*operator {
	var operators []*operator
	for _, l := range runLevels {
		for _, name := range l.names {
			operators = append(operators, newOperator(name, l.level, version.String()))
		}
	}
	return operators
}

func newOperator(name string, level int, version string) *operator {
	o := &operator{object: clusterOperator{header: newHeader(clusterOperators, "", name)}, level: level, version: version}
	o.object.Status.RelatedObjects = []relatedObject{{Resource: "namespaces", Name: o.namespace()}}
	if name == machineConfig {
		pools := relatedObject{Group: "machineconfiguration.openshift.io", Resource: "machineconfigpools"}
		o.object.Status.RelatedObjects = append(o.object.Status.RelatedObjects, pools)
	}
	return o
}

func (o *operator) name() string { return o.object.Metadata.Name }

func (o *operator) namespace() string { return "openshift-" + o.name() + "-operator" }

// duration differs between the operators of one level, so that they finish one by one.
func (o *operator) duration() int { return 2 + len(o.name())%4 }

func (c *cluster) findOperator(name string) *operator {
	if i := slices.IndexFunc(c.operators, func(o *operator) bool { return o.name() == name }); i >= 0 {
		return c.operators[i]
	}
	return nil
}

func (c *cluster) behind(o *operator) bool { return o.version != c.desired.String() }

func (c *cluster) done(o *operator) bool {
	return !c.behind(o) && c.whyDegraded(o) == "" && c.whyUnavailable(o) == ""
}

// level returns the unfinished operators of the lowest run level that has any.
func (c *cluster) level() []*operator {
	var level []*operator
	for _, o := range c.operators {
		switch {
		case c.done(o):
		case level == nil || o.level < level[0].level:
			level = []*operator{o}
		case o.level == level[0].level:
			level = append(level, o)
		}
	}
	return level
}

func (c *cluster) stepOperators() bool {
	if !c.updating {
		return false
	}
	level := c.level()
	if len(level) == 0 {
		c.complete()
		return true
	}
	moved := false
	for _, o := range level {
		if o.steps < graceSteps {
			o.steps++
			moved = true
		}
		moved = c.roll(o) || moved
	}
	return moved
}

// roll reports whether the operator did something towards the desired version.
func (c *cluster) roll(o *operator) bool {
	if !c.behind(o) || o.steps < o.duration() || c.faults.has(faultHold, o.name()) || c.lacksAPI(o) {
		return false
	}
	switch o.name() {
	case machineConfig:
		// It does not wait for the worker pool, so history turns Completed while workers still reboot.
		if rendered := c.render(); rendered || slices.ContainsFunc(c.pools, (*pool).holdsUpdate) {
			return rendered
		}
	case "kube-apiserver":
		c.restartControlPlane()
	}
	o.version = c.desired.String()
	return true
}

// lacksAPI reports whether the operator's new controller runs, and cannot list an API that it needs.
func (c *cluster) lacksAPI(o *operator) bool {
	return o.name() == machineConfig && c.behind(o) && o.steps > 0 && c.faults.has(faultMissingAPI, machineOSConfigs)
}

func (c *cluster) whyDegraded(o *operator) string {
	switch {
	case c.faults.has(faultDegraded, o.name()), c.agent.booted.upgraded && c.faults.has(faultDegradedLater, o.name()):
		return fmt.Sprintf("1 of 2 pods of deployment %s is crash looping", o.name())
	case o.name() == "etcd" && c.behind(o) && o.steps == 1:
		return "a member is restarting"
	case c.lacksAPI(o) && o.steps >= graceSteps:
		return fmt.Sprintf("Unable to apply %s: the controller config was not completed in time", c.desired)
	case o.name() == machineConfig && len(c.faults[faultDegradedPool]) > 0:
		return "pool " + c.faults[faultDegradedPool][0] + " is degraded"
	}
	return ""
}

func (c *cluster) whyUnavailable(o *operator) string {
	switch {
	case c.faults.has(faultUnavailable, o.name()), c.agent.booted.starting:
		return fmt.Sprintf("deployment %s has no ready pod", o.name())
	case o.name() == "openshift-apiserver" && c.behind(o) && o.steps == 1:
		return "its API services are restarting"
	}
	return ""
}

func (c *cluster) whyNotUpgradeable(o *operator) string {
	switch {
	case c.faults.has(faultNotUpgradeable, o.name()):
		return fmt.Sprintf("alpha versions of the %s APIs are still installed, and must be removed first", o.name())
	case o.name() == machineConfig && len(c.faults[faultDegradedPool]) > 0:
		return "a machine config pool is degraded"
	}
	return ""
}

func (c *cluster) publishOperator(o *operator) {
	if o.version == "" {
		return
	}
	status := &o.object.Status
	status.Versions = []operandVersion{{o.name(), fmt.Sprintf("1.%d.0", len(o.name()))}, {"operator", o.version}}
	report := func(kind string, healthy bool, reason, trouble string) {
		if trouble == "" {
			status.Conditions.set(kind, healthy, "AsExpected", "")
		} else {
			status.Conditions.set(kind, !healthy, reason, trouble)
		}
	}
	report("Available", true, "NoReadyPods", c.whyUnavailable(o))
	report("Degraded", false, "SyncFailed", c.whyDegraded(o))
	report("Upgradeable", true, "UpgradeBlocked", c.whyNotUpgradeable(o))
	rolling := ""
	if c.behind(o) && o.steps > 0 && !c.faults.has(faultHold, o.name()) {
		rolling = "Working towards " + c.desired.String()
	}
	report("Progressing", false, "Rolling", rolling)
}

// pod returns the pod of an operator's controller.
func (o *operator) pod() *pod {
	p := &pod{header: newHeader(pods, o.namespace(), o.name()+"-controller-0")}
	p.Metadata.CreationTimestamp = o.object.Metadata.CreationTimestamp
	p.Spec.Containers = []container{{"proxy", "registry.example.com/ocp/proxy"}, {"controller", "registry.example.com/ocp/" + o.name()}}
	return p
}

// log returns the lines of a container of the operator's pod.
func (c *cluster) log(o *operator, container string) []string {
	lines := []string{"I0101 00:00:00.000000 1 main.go:40] starting " + container}
	if container != "controller" {
		return lines
	}
	// A healthy pod's log can hold an old failure too, so a log alone proves nothing.
	const failure = "W0101 00:00:01.000000 1 reflector.go:561] failed to list *v1.%s: the server could not find the requested resource"
	lines = append(lines, fmt.Sprintf(failure+" (get clusteroperators.config.openshift.io)", "ClusterOperator"))
	if c.lacksAPI(o) {
		lines = append(lines, fmt.Sprintf(failure+" (get machineosconfigs.machineconfiguration.openshift.io)", "MachineOSConfig"))
	}
	return lines
}
