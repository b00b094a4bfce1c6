package world

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
)

// Fault is the annotation that asks for one kind of misbehaviour.
type Fault string

const faultPrefix = "sandbox.ztpflow.io/"

// The faults, whose values docs/sandbox.md explains.
const (
	FaultInstall        Fault = faultPrefix + "install"
	FaultHold           Fault = faultPrefix + "hold"
	FaultBMC            Fault = faultPrefix + "bmc"
	FaultDisk           Fault = faultPrefix + "disk"
	FaultStuckFinalizer Fault = faultPrefix + "stuck-finalizer"
	FaultSpoke          Fault = faultPrefix + "spoke"
	FaultNeverComplies  Fault = faultPrefix + "policy-never-complies"
	FaultFlaps          Fault = faultPrefix + "policy-flaps"
	FaultSlow           Fault = faultPrefix + "policy-slow"
	FaultSilent         Fault = faultPrefix + "policy-silent"
	FaultAddOnMissing   Fault = faultPrefix + "add-on-missing"
	FaultAddOnDown      Fault = faultPrefix + "add-on-down"
	FaultRotateToken    Fault = faultPrefix + "rotate-token"
	FaultWork           Fault = faultPrefix + "work"
	FaultFeedback       Fault = faultPrefix + "feedback"
	FaultSwitch         Fault = faultPrefix + "switch"
	FaultRoute          Fault = faultPrefix + "route"
)

var policyList = regexp.MustCompile(`^[-a-z0-9.*, ]+$`)

var addOnList = regexp.MustCompile(`^((cluster-proxy|managed-serviceaccount)(, *|$))+$`)

const finalizedKinds = "ManagedCluster|BareMetalHost|ClusterDeployment|AgentClusterInstall|ImageClusterInstall|" +
	"InfraEnv|Agent|PreprovisioningImage"

var faultValues = map[Fault]*regexp.Regexp{
	FaultInstall:        regexp.MustCompile(`^(error|cancelled|never-boots|timeout)$`),
	FaultHold:           regexp.MustCompile(`^(insufficient|ready|preparing-for-installation|installing|finalizing|import|[1-9][0-9]?%)$`),
	FaultBMC:            regexp.MustCompile(`^(wrong-password|unreachable)$`),
	FaultDisk:           regexp.MustCompile(`^reimaged$`),
	FaultStuckFinalizer: regexp.MustCompile(`^((` + finalizedKinds + `)(, *|$))+$`),
	FaultSpoke:          regexp.MustCompile(`^offline$`),
	FaultNeverComplies:  policyList,
	FaultFlaps:          policyList,
	FaultSlow:           policyList,
	FaultSilent:         policyList,
	FaultAddOnMissing:   addOnList,
	FaultAddOnDown:      addOnList,
	FaultRotateToken:    regexp.MustCompile(`.`),
	FaultWork:           regexp.MustCompile(`^(ignored|refused)$`),
	FaultFeedback:       regexp.MustCompile(`^(late|stale|never)$`),
	FaultSwitch:         regexp.MustCompile(`^(no-route|hold|undelivered)$`),
	FaultRoute:          regexp.MustCompile(`^lost$`),
}

func (f Fault) on(m *engine.Meta) string {
	if value := m.Annotations[string(f)]; value != "" && faultValues[f].MatchString(value) {
		return value
	}
	return ""
}

// Fault returns the value of a fault on a site, or "".
func (w *World) Fault(site string, fault Fault) string {
	carriers := slices.Concat(
		[]*engine.Meta{w.Namespaces.Lookup(engine.Key{Name: site}), w.ManagedClusters.Lookup(engine.Key{Name: site})},
		w.ClusterDeployments.MetaIn(site), w.AgentClusterInstalls.MetaIn(site),
		w.ImageClusterInstalls.MetaIn(site), w.InfraEnvs.MetaIn(site),
	)
	if fault != FaultBMC {
		carriers = append(carriers, w.Hosts.MetaIn(site)...)
	}
	for _, m := range carriers {
		if m != nil && fault.on(m) != "" {
			return fault.on(m)
		}
	}
	return ""
}

// SpokeFault returns the value of a fault that is the cluster's own, whichever hub has the annotation.
func (s *Shared) SpokeFault(site string, fault Fault) string {
	for _, w := range s.Hubs {
		if value := w.Fault(site, fault); value != "" {
			return value
		}
	}
	return ""
}

// HostFault returns the value of a fault on a host, or else on its site.
func (w *World) HostFault(host *Host, fault Fault) string {
	if value := fault.on(&host.Meta); value != "" {
		return value
	}
	return w.Fault(w.SiteOf(host), fault)
}

// FaultNames reports whether a fault's list has one of the names.
func (w *World) FaultNames(site string, fault Fault, names ...string) bool {
	for item := range strings.SplitSeq(w.Fault(site, fault), ",") {
		if item = strings.TrimSpace(item); item == "*" || item != "" && slices.Contains(names, item) {
			return true
		}
	}
	return false
}

// Stuck reports whether the hub must keep its finalizers on an object.
func (w *World) Stuck(o engine.Object) bool {
	return slices.ContainsFunc(w.Related(namespaceOf(o.Metadata())), func(site string) bool {
		return w.FaultNames(site, FaultStuckFinalizer, o.Metadata().Kind)
	})
}

// Release removes finalizers a step after they have served their purpose, unless they are stuck.
func (w *World) Release(ctx context.Context, p *engine.Pass, table engine.AnyTable, o engine.Object, finalizers ...string) error {
	if w.Stuck(o) || !p.Waited("release", 1) {
		return nil
	}
	return table.RemoveFinalizers(ctx, o, finalizers...)
}

// warnOfUnknownFaults keeps a test with a misspelt fault from passing unnoticed on the happy path.
func (w *World) warnOfUnknownFaults(c engine.Change[*engine.Meta]) {
	for name, value := range c.Latest.Annotations {
		if !strings.HasPrefix(name, faultPrefix) || c.Old != nil && c.Old.Annotations[name] == value {
			continue
		}
		if valid := faultValues[Fault(name)]; valid == nil || !valid.MatchString(value) {
			w.Log.Warn("no such fault: see docs/sandbox.md", zap.String("kind", c.Latest.Kind), zap.Stringer("object", c.Latest.Key()),
				zap.String("annotation", name), zap.String("value", value))
		}
	}
}
