package spokes

import "github.com/blang/semver/v4"

const (
	masterPool  = "master"
	workerPool  = "worker"
	arbiterPool = "arbiter"

	requiredLabel = "operator.machineconfiguration.openshift.io/required-for-upgrade"

	// Steps for one machine to drain and reboot. A worker has workloads, and takes longer.
	masterSteps = 2
	workerSteps = 12
)

type pool struct {
	object machineConfigPool
	// steps counts how long the current machine has been updating.
	steps int
}

func newPool(name string, machines int, version semver.Version) *pool {
	p := &pool{object: machineConfigPool{header: newHeader(machineConfigPools, "", name)}}
	if name != workerPool {
		p.object.Metadata.Labels = map[string]string{requiredLabel: ""}
	}
	p.object.Spec.Configuration = p.configuration(version)
	status := &p.object.Status
	status.Configuration, status.ObservedGeneration = p.object.Spec.Configuration, 1
	status.MachineCount, status.UpdatedMachineCount = machines, machines
	return p
}

// configuration names no release, as on a real cluster.
func (p *pool) configuration(version semver.Version) reference {
	image := releaseOf(version).Image
	return reference{Name: "rendered-" + p.object.Metadata.Name + "-" + image[len(image)-12:]}
}

func (p *pool) updated() bool { return p.object.Status.Configuration == p.object.Spec.Configuration }

// holdsUpdate reports whether the machine-config operator waits for the pool.
func (p *pool) holdsUpdate() bool {
	_, required := p.object.Metadata.Labels[requiredLabel]
	return required && !p.updated()
}

// render gives each pool the configuration of the desired version, and reports whether any was new.
func (c *cluster) render() bool {
	rendered := false
	for _, p := range c.pools {
		if next := p.configuration(c.desired); next != p.object.Spec.Configuration {
			p.object.Spec.Configuration = next
			p.object.Metadata.Generation++
			p.object.Status.UpdatedMachineCount, p.steps, rendered = 0, 0, true
			if p.updated() { // It was paused, and has been sent back to where it is.
				p.object.Status.UpdatedMachineCount = p.object.Status.MachineCount
			}
		}
	}
	return rendered
}

func (c *cluster) stepPools() bool {
	moved := false
	for _, p := range c.pools {
		moved = c.stepPool(p) || moved
	}
	return moved
}

func (c *cluster) stepPool(p *pool) bool {
	name, status := p.object.Metadata.Name, &p.object.Status
	switch {
	case status.ObservedGeneration != p.object.Metadata.Generation:
		status.ObservedGeneration = p.object.Metadata.Generation
	case p.updated():
		return false
	case status.UpdatedMachineCount == status.MachineCount:
		status.Configuration = p.object.Spec.Configuration
	case p.object.Spec.Paused || c.faults.has(faultHoldPool, name) || c.faults.has(faultDegradedPool, name):
		return false
	case name == masterPool && p.steps >= masterSteps:
		c.restartControlPlane()
		fallthrough
	case p.steps >= workerSteps:
		status.UpdatedMachineCount++
		p.steps = 0
	default:
		p.steps++
	}
	return true
}

func (p *pool) publish(f faults) {
	cs := &p.object.Status.Conditions
	cs.set("Updated", p.updated(), "", "")
	cs.set("Updating", !p.updated() && !p.object.Spec.Paused, "", "")
	if f.has(faultDegradedPool, p.object.Metadata.Name) {
		cs.set("Degraded", true, "NodeDegraded", "a node could not be drained: a disruption budget allows no eviction")
	} else {
		cs.set("Degraded", false, "", "")
	}
}
