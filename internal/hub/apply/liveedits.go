package apply

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/render"
)

// editGuard holds the edits that could harm a running cluster.
type editGuard struct{ *applier }

// harmfulField is one whose edit could cut a running cluster off, power it down or wipe it.
type harmfulField struct {
	path []string
	harm string
	// only, if set, limits the harm to a field that has this value now.
	only any
}

const (
	annotationReboot = "reboot.metal3.io"
	cleaningDisabled = "disabled"

	harmLeftRunning = "%s would wipe a machine that %s left running"
	harmPowerOff    = "would power the machine off"
	harmWipe        = "would have the machine wiped when its host is deleted"
)

var (
	pathBMC    = []string{"spec", "bmc", "address"}
	pathMAC    = []string{"spec", "bootMACAddress"}
	pathLabels = []string{"metadata", "labels"}
)

var harmfulFields = map[contract.ObjectKind][]harmfulField{
	kube.ManagedCluster: {{[]string{"spec", "hubAcceptsClient"}, "would cut the cluster off from the hub", true}},
	kube.Host: {
		{[]string{"spec", "online"}, harmPowerOff, true},
		{[]string{"spec", "externallyProvisioned"}, "would let the hub provision the machine again", true},
		{[]string{"spec", "automatedCleaningMode"}, harmWipe, cleaningDisabled},
		{[]string{"spec", "image"}, "would let the hub provision the machine again", nil},
		{pathBMC, "would point the host at another BMC", nil},
	},
}

// guard takes out of desired what could harm a live cluster, unless that was accepted. It reports
// whether the rest may be written.
func (g editGuard) guard(ctx context.Context, object render.Object, p pair) (bool, error) {
	free, err := g.machines.mayBoot(ctx, object, p.live)
	switch kind := p.at.ObjectKind; {
	case err != nil:
		return false, err
	case kind == kube.ClusterInstance:
		safe, err := g.guardInstance(ctx, p)
		return free && safe, err
	case p.live == nil:
		return free, nil
	case !free:
		p.keep(pathBMC)
		p.keep(pathMAC)
	}
	if !g.running() {
		return true, nil
	}
	g.guardFields(p)
	if p.at.ObjectKind == kube.ManagedCluster {
		return true, g.guardLabels(ctx, p)
	}
	return true, nil
}

func (g editGuard) guardFields(p pair) {
	fields := harmfulFields[p.at.ObjectKind]
	if len(fields) == 0 {
		return
	}
	wanted, owned := p.wanted(), kube.OurFields(p.live)
	frozen := frozenFields(p.at.ObjectKind, wanted, p.live)
	for _, field := range slices.Concat(fields, harmfulAnnotations(p)) {
		have, want := kube.ValueAt(p.live.Object, field.path...), kube.ValueAt(wanted.Object, field.path...)
		switch {
		case field.only != nil && have != field.only:
		case kube.Covers(have, want) && (have != nil || want == nil) && !owned.Under(field.path...).DroppedBy(wanted):
		case slices.ContainsFunc(frozen, func(f frozenField) bool { return slices.Equal(f.path, field.path) }):
			// The hub would refuse it, and holdBack says so.
		case slices.Equal(field.path, pathBMC) && hostsOf(wanted)[0].Beyond(hostsOf(p.live)[0].Machine).MAC != "":
			// That is another machine, and holdBack says that it takes a reinstall.
			p.keep(field.path)
		case !g.accepted("%s: the change of %s %s", p.at, strings.Join(field.path, "."), field.harm):
			p.keep(field.path)
		}
	}
}

// harmfulAnnotations are those of a host that Git adds or changes, and that are commands to the hub.
func harmfulAnnotations(p pair) (fields []harmfulField) {
	if p.at.ObjectKind != kube.Host {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(p.desired.GetAnnotations())) {
		if harm := harmOfAnnotation(key); harm != "" {
			fields = append(fields, harmfulField{path: []string{"metadata", "annotations", key}, harm: harm})
		}
	}
	return fields
}

func harmOfAnnotation(key string) string {
	switch {
	case strings.HasPrefix(key, annotationReboot):
		return harmPowerOff
	case key == kube.AnnotationRemoveNode:
		return harmWipe
	default:
		return ""
	}
}

// keep leaves a field as the hub has it.
func (p pair) keep(path []string) {
	if have := kube.ValueAt(p.live.Object, path...); have != nil {
		_ = unstructured.SetNestedField(p.desired.Object, have, path...)
	} else {
		unstructured.RemoveNestedField(p.desired.Object, path...)
	}
}

// guardLabels holds the labels of a running cluster where their change would do what a change to a policy may not.
func (g editGuard) guardLabels(ctx context.Context, p pair) error {
	cluster := kube.RecordOf(kube.ManagedCluster, p.live)
	harms, err := g.limit.RelabellingHarms(ctx, cluster, policy.WithLabels(cluster.Labels, cluster.LabelsFromGit, p.wanted().GetLabels()))
	frozen, freezeErr := g.freezes.holdsLabels(ctx)
	if frozen || !g.acceptedAll(p.at.String()+": ", harms) {
		unstructured.RemoveNestedField(p.desired.Object, pathLabels...)
		p.desired.SetLabels(kube.Pick(cluster.Labels, cluster.LabelsFromGit...))
	}
	return cmp.Or(err, freezeErr)
}
