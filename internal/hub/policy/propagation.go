package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ReadPropagation says how far a set's policies have reached their clusters, and how those comply.
func ReadPropagation(ctx context.Context, c *kube.Cache, id contract.UnitID) (wire.Propagation, error) {
	roots, rootsErr := c.ByIndex(ctx, kube.Policy, kube.IndexUnit, id.String())
	bindings, bindingsErr := c.ByIndex(ctx, kube.Binding, kube.IndexUnit, id.String())
	err := errors.Join(rootsErr, bindingsErr)
	if missing, ok := errors.AsType[*kube.MissingAPIError](err); ok {
		return wire.Propagation{Waiting: missing.Error()}, nil
	} else if err != nil {
		return wire.Propagation{}, err
	}
	replicas := map[string][]*kube.Record{}
	for _, root := range roots {
		if replicas[root.ReplicaName()], err = c.ByIndex(ctx, kube.Policy, kube.IndexRoot, root.ReplicaName()); err != nil {
			return wire.Propagation{}, err
		}
	}
	offline := func(name string) bool {
		cluster, readErr := c.Get(ctx, kube.ClusterRef(name))
		err = cmp.Or(err, kube.IgnoreMissingAPI(readErr))
		return cluster != nil && !cluster.Availability().IsTrue()
	}
	propagation := judgePropagation(roots, bindings, replicas, offline)
	return propagation, err
}

// judgePropagation counts no verdict of a cluster that is offline: the hub keeps the last one, whatever the policy has become.
func judgePropagation(roots, bindings []*kube.Record, replicas map[string][]*kube.Record, offline func(string) bool) wire.Propagation {
	bound := map[string]bool{}
	for _, binding := range bindings {
		for _, s := range binding.Subjects {
			if s.Kind == kube.Policy.Kind {
				bound[binding.Namespace+"."+s.Name] = true
			}
		}
	}
	var waiting string
	clusters := verdicts{}
	for _, root := range roots {
		if root.Spec.Disabled {
			continue
		}
		if bound[root.ReplicaName()] && len(root.Status.Placement) == 0 && len(root.Status.Clusters) == 0 {
			waiting = cmp.Or(waiting, fmt.Sprintf("waiting for the hub to place %s", root.Ref()))
		}
		// Each cluster that the root is placed on starts with no verdict.
		current := map[string]*kube.Record{}
		for _, cluster := range root.Status.Clusters {
			current[cluster.Namespace] = nil
		}
		for _, replica := range replicas[root.ReplicaName()] {
			current[replica.Namespace] = replica
		}
		for cluster, replica := range current {
			if replica != nil && replica.Content() == root.Content() {
				clusters.add(cluster, replica.Status.Compliant)
				continue
			}
			clusters.add(cluster, "")
			waiting = cmp.Or(waiting, fmt.Sprintf("waiting for the hub to copy %s to its clusters", root.Ref()))
		}
	}
	for cluster := range clusters {
		if offline(cluster) {
			clusters[cluster] = ""
		}
	}
	return wire.Propagation{Waiting: waiting, Compliance: clusters.sum()}
}

// verdicts holds each cluster's worst verdict: a violation, then none, then Compliant.
type verdicts map[string]string

func (v verdicts) add(cluster, verdict string) {
	if worst, seen := v[cluster]; !seen || worst == kube.Compliant || verdict == kube.NonCompliant {
		v[cluster] = verdict
	}
}

func (v verdicts) sum() *contract.Compliance {
	sum := &contract.Compliance{Clusters: len(v)}
	for _, cluster := range slices.Sorted(maps.Keys(v)) {
		switch verdict := v[cluster]; {
		case verdict == kube.Compliant:
			sum.Compliant++
		case verdict == kube.NonCompliant && len(sum.NonCompliant) < contract.MaxListed:
			sum.NonCompliant = append(sum.NonCompliant, cluster)
		case verdict != kube.NonCompliant && len(sum.Unknown) < contract.MaxListed:
			sum.Unknown = append(sum.Unknown, cluster)
		}
	}
	return sum
}
