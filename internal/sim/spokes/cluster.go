package spokes

import (
	"crypto/sha256"
	"fmt"

	"github.com/blang/semver/v4"
)

// outageSteps is how long a single node's API stays away, each time.
const outageSteps = 10

// cluster is one spoke's state. Only step moves it on, so tests can drive it without a clock.
type cluster struct {
	faults     faults
	offline    bool
	singleNode bool
	// outage counts the steps until the API answers again.
	outage int

	version clusterVersion
	// channel is the one that the version operator has seen, which lags the spec by a step.
	channel string
	// desired is the release being applied. It equals completed unless updating.
	desired, completed semver.Version
	updating           bool
	// restarted is true for the step after the version operator restarts, and counts from nothing.
	restarted bool

	operators []*operator
	pools     []*pool
	olm       []*olmOperator
	acks      configMap
	plain     []*plain
	agent     agent

	// tunnel is true while the cluster holds a connection to cluster-proxy.
	tunnel bool
	tokens map[string]grant
	// pulls has the state of each Job, by its UID.
	pulls map[string]*pull
}

func newCluster(name string, version semver.Version, controlPlane, workers int) *cluster {
	c := &cluster{
		singleNode: controlPlane+workers == 1,
		// The next minor's channel also lists this minor's patches, so both kinds of update are on offer.
		channel: fmt.Sprintf("stable-%d.%d", version.Major, version.Minor+1),
		desired: version, completed: version,
		operators: newOperators(version),
		pools:     []*pool{newPool(masterPool, controlPlane, version), newPool(workerPool, workers, version)},
		acks:      configMap{header: newHeader(configMaps, "openshift-config", "admin-acks")},
	}
	c.agent = newAgent()
	c.agent.ibu.Status = &c.agent.status
	id, installed := sha256.Sum256([]byte(name)), now()
	c.version.header = newHeader(clusterVersions, "", "version")
	c.version.Spec.ClusterID = fmt.Sprintf("%x-%x-4%03x-8%03x-%x", id[:4], id[4:6], id[6], id[7], id[8:14])
	c.version.Spec.Channel = c.channel
	c.version.Status.ObservedGeneration = 1
	first := historyEntry{release: releaseOf(version), State: "Completed", StartedTime: installed, CompletionTime: &installed}
	c.version.Status.History = []historyEntry{first}
	c.loaded(releaseOf(version))
	c.publish()
	return c
}

// step moves the cluster on, and reports whether it may move again with no change from outside.
func (c *cluster) step() bool {
	if c.outage > 0 {
		c.outage--
		return true
	}
	moved := c.restarted
	c.restarted = false
	for _, controller := range []func() bool{c.stepOperators, c.stepPools, c.stepOLM, c.stepRequest, c.stepAgent, c.stepJobs} {
		moved = controller() || moved
	}
	return moved
}

// publish brings the status of every object up to date with the state.
func (c *cluster) publish() {
	for _, p := range c.pools {
		p.publish(c.faults)
	}
	for _, o := range c.operators {
		c.publishOperator(o)
	}
	c.publishGraph()
	c.publishVersion()
}

// restartControlPlane is what the roll of kube-apiserver, or the reboot of its machine, does.
func (c *cluster) restartControlPlane() {
	c.restarted = true
	if c.singleNode {
		c.outage = outageSteps
	}
}
