package hub

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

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

	harmPowerOff = "would power the machine off"
	harmWipe     = "would have the machine wiped when its host is deleted"
)

var (
	pathBMC    = []string{"spec", "bmc", "address"}
	pathMAC    = []string{"spec", "bootMACAddress"}
	pathLabels = []string{"metadata", "labels"}
)

var harmfulFields = map[contract.ObjectKind][]harmfulField{
	kindManagedCluster: {{[]string{"spec", "hubAcceptsClient"}, "would cut the cluster off from the hub", true}},
	kindHost: {
		{[]string{"spec", "online"}, harmPowerOff, true},
		{[]string{"spec", "externallyProvisioned"}, "would let the hub provision the machine again", true},
		{[]string{"spec", "automatedCleaningMode"}, harmWipe, cleaningDisabled},
		{[]string{"spec", "image"}, "would let the hub provision the machine again", nil},
		{pathBMC, "would point the host at another BMC", nil},
	},
}

// guard takes out of desired what could harm a live cluster, unless that was accepted. It reports
// whether the rest may be written.
func (a *applier) guard(ctx context.Context, object render.Object, p pair) (bool, error) {
	free, err := a.mayBoot(ctx, object, p.live)
	switch kind := p.at.ObjectKind; {
	case err != nil:
		return false, err
	case kind == kindClusterInstance && a.running():
		safe, err := a.guardInstance(ctx, p)
		return free && safe, err
	case p.live == nil || kind == kindClusterInstance:
		return free, nil
	case !free:
		p.keep(pathBMC)
		p.keep(pathMAC)
	}
	if !a.running() {
		return true, nil
	}
	a.guardFields(p)
	if p.at.ObjectKind == kindManagedCluster {
		return true, a.guardLabels(ctx, p)
	}
	return true, nil
}

func (a *applier) guardFields(p pair) {
	fields := harmfulFields[p.at.ObjectKind]
	if len(fields) == 0 {
		return
	}
	wanted, owned := p.wanted(), ourFields(p.live)
	frozen := frozenFields(p.at.ObjectKind, wanted, p.live)
	for _, field := range slices.Concat(fields, harmfulAnnotations(p)) {
		have, want := valueAt(p.live.Object, field.path...), valueAt(wanted.Object, field.path...)
		switch {
		case field.only != nil && have != field.only:
		case covers(have, want) && (have != nil || want == nil) && !owned.at(field.path...).droppedBy(want):
		case slices.ContainsFunc(frozen, func(f frozenField) bool { return slices.Equal(f.path, field.path) }):
			// The hub would refuse it, and holdBack says so.
		case slices.Equal(field.path, pathBMC) && hostsOf(wanted)[0].Beyond(hostsOf(p.live)[0].Machine).MAC != "":
			// That is another machine, and holdBack says that it takes a reinstall.
			p.keep(field.path)
		case !a.accepted("%s: the change of %s %s", p.at, strings.Join(field.path, "."), field.harm):
			p.keep(field.path)
		}
	}
}

// harmfulAnnotations are those of a host that Git adds or changes, and that are commands to the hub.
func harmfulAnnotations(p pair) (fields []harmfulField) {
	if p.at.ObjectKind != kindHost {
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
	case key == annotationRemoveNode:
		return harmWipe
	default:
		return ""
	}
}

// keep leaves a field as the hub has it.
func (p pair) keep(path []string) {
	if have := valueAt(p.live.Object, path...); have != nil {
		_ = unstructured.SetNestedField(p.desired.Object, have, path...)
	} else {
		unstructured.RemoveNestedField(p.desired.Object, path...)
	}
}
