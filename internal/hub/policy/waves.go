// Package policy judges ACM policies: how they stand on a site, and which sites a change to them would act on.
package policy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Expected is a policy that Git places on a site, or may.
type Expected struct {
	wire.PolicyRef
	Doubt
	definition *kube.Record
}

// Expect describes a root policy as Git defines it.
func Expect(policy *unstructured.Unstructured, placementKind string) Expected {
	definition := kube.RecordOf(kube.Policy, policy)
	definition.Annotations = labels.Merge(definition.Annotations, labels.Set{kube.AnnotationContent: ContentOf(policy)})
	ref := wire.PolicyRef{Namespace: policy.GetNamespace(), Name: policy.GetName(), PlacementKind: placementKind}
	return Expected{PolicyRef: ref, definition: definition}
}

// wavePolicy is one policy of a site, as Git, the hub and the spoke have it. Any may be nil.
type wavePolicy struct {
	wire.PolicyRef
	inGit, root, replica *kube.Record
	Doubt
}

// definition prefers Git, which the hub may not have caught up with.
func (p wavePolicy) definition() *kube.Record { return cmp.Or(p.inGit, p.root) }

// Walk is one look at a site's policies.
type Walk struct {
	Cluster *kube.Record
	// Only names the policies of a rollout, in its order. With none, all that have a wave are taken.
	Only []string
	Last wire.Waves
	// Soaked says that the last verdict has held, unchanged, for its Soak.
	Soaked bool
	// Cache, if set, spares a live look the root policies that it has as Git does.
	Cache *kube.Cache
	// Operators is the latest reading of the cluster's OLM.
	Operators Operators
}

// ReadWaves judges a site's policies: those that Git places on it, and any others that the hub does.
func ReadWaves(ctx context.Context, hub kube.Reader, expected []Expected, walk Walk) (wire.Waves, error) {
	policies, err := readWavePolicies(ctx, hub, walk.Cache, walk.Cluster.Name, expected)
	// A hub without the policy framework is fine for as long as nobody asks for a policy.
	if kube.IsMissingAPI(err) && len(expected)+len(walk.Only) > 0 {
		return walk.Last.Interrupted(err.Error()), nil
	} else if kube.IgnoreMissingAPI(err) != nil {
		return walk.Last, err
	}
	return walk.judge(policies), nil
}

func readWavePolicies(ctx context.Context, hub kube.Reader, cache *kube.Cache, site string, expected []Expected) ([]wavePolicy, error) {
	replicas, err := hub.List(ctx, kube.Policy, site)
	if err != nil {
		return nil, err
	}
	found := map[string]wavePolicy{}
	for _, e := range expected {
		found[e.definition.ReplicaName()] = wavePolicy{PolicyRef: e.PolicyRef, inGit: e.definition, Doubt: e.Doubt}
	}
	for _, replica := range replicas {
		if namespace, name, ok := strings.Cut(replica.Labels[kube.LabelRootPolicy], "."); ok {
			policy := found[replica.Labels[kube.LabelRootPolicy]]
			policy.Namespace, policy.Name, policy.replica = namespace, name, replica
			found[replica.Labels[kube.LabelRootPolicy]] = policy
		}
	}
	var policies []wavePolicy
	for _, policy := range found {
		if policy.root, err = policy.readRoot(ctx, hub, cache); err != nil {
			return nil, err
		}
		if policy.PlacementKind == "" && policy.root != nil {
			policy.PlacementKind = placedBy(policy.root).Kind
		}
		policies = append(policies, policy)
	}
	return policies, nil
}

// readRoot prefers the cache, since a root's status lists every cluster. Its copy serves if it has the content that Git has,
// and the replica, which was read from the hub, is a copy of that very version. A later version changes no verdict on those.
func (p wavePolicy) readRoot(ctx context.Context, hub kube.Reader, cache *kube.Cache) (*kube.Record, error) {
	at := kube.Ref(kube.Policy, p.Namespace, p.Name)
	if cache == nil || p.inGit == nil {
		return hub.Get(ctx, at)
	}
	root, _ := cache.Get(ctx, at) // The hub then answers.
	if root == nil || root.Content() != p.inGit.Content() || p.replica != nil && !isCopy(p.replica, root) {
		return hub.Get(ctx, at)
	}
	return root, nil
}

func isCopy(replica, root *kube.Record) bool {
	return replica.Content() == root.Content() && replica.Annotations[kube.AnnotationOutdated] == root.Annotations[kube.AnnotationOutdated]
}

func placedBy(r *kube.Record) contract.ObjectKind {
	for _, placement := range r.Status.Placement {
		if placement.PlacementRule != "" {
			return kube.PlacementRule
		}
	}
	return kube.Placement
}

// inWaveOrder keeps the inform policies that have a wave, sorted by it as a number.
func inWaveOrder(policies []wavePolicy) ([]wavePolicy, error) {
	waves := map[wire.PolicyRef]int{}
	var ordered []wavePolicy
	for _, policy := range policies {
		d := policy.definition()
		if d == nil || d.Spec.Disabled || d.Enforces() {
			continue
		}
		text, hasWave := d.Annotations[kube.AnnotationWave]
		if !hasWave {
			continue
		}
		wave, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("policy %s has the wave %q, which is not a whole number; correct its annotation %s",
				policy, text, kube.AnnotationWave)
		}
		waves[policy.PolicyRef] = wave
		ordered = append(ordered, policy)
	}
	slices.SortStableFunc(ordered, func(a, b wavePolicy) int { return cmp.Compare(waves[a.PolicyRef], waves[b.PolicyRef]) })
	return ordered, nil
}

func (w Walk) order(policies []wavePolicy) ([]wavePolicy, error) {
	slices.SortFunc(policies, func(a, b wavePolicy) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	if len(w.Only) > 0 {
		return inNamedOrder(policies, w.Only), nil
	}
	return inWaveOrder(policies)
}

func (w Walk) judge(policies []wavePolicy) wire.Waves {
	ordered, err := w.order(policies)
	if err != nil {
		return w.Last.Interrupted(err.Error())
	}
	next := wire.Waves{Offline: !w.Cluster.Availability().IsTrue()}
	if !next.Offline {
		if waiting, waits := w.awaitPlacement(ordered); waits {
			return waiting
		}
		next.Decided = w.Last.Decided || slices.ContainsFunc(ordered, wavePolicy.leftToHub)
	}
	ordered = slices.DeleteFunc(ordered, func(p wavePolicy) bool { return p.Doubt != Doubt{} && p.replica == nil })
	for i, policy := range ordered {
		pass := digestOf(policy.String(), policy.definition().Content())
		if slices.Contains(w.Last.Passed, pass) {
			next.Passed = append(next.Passed, pass)
		} else if next.Message != "" {
			next.Outdated = append(next.Outdated, policy.outdated(w.Last.Outdated)...)
		} else if why := w.judgeCurrent(policy, pass, &next); why == "" {
			next.Passed = append(next.Passed, pass)
		} else {
			place := fmt.Sprintf("%d of %d", i+1, len(ordered))
			if len(w.Only) == 0 {
				place += ", wave " + policy.definition().Annotations[kube.AnnotationWave]
			}
			next.Message = contract.Clip(fmt.Sprintf("policy %s (%s): %s", policy, place, why))
		}
	}
	// The hub may take an unavailable cluster's replicas away, so there having none proves nothing.
	if next.Message == "" && next.Offline {
		next.Message = offline(w.Cluster)
	}
	if next.Done = next.Message == ""; next.Done {
		next.Unplaced = contract.Clip(strings.Join(slices.DeleteFunc(slices.Clone(w.Only), func(name string) bool {
			return slices.ContainsFunc(ordered, func(p wavePolicy) bool { return p.IsNamed(name) })
		}), ", "))
	}
	return next
}

// judgeCurrent returns "" if the first open policy passes. If not, it makes that next's Current, and says why.
func (w Walk) judgeCurrent(policy wavePolicy, pass string, next *wire.Waves) string {
	outdated, distrusted := policy.outdated(w.Last.Outdated), w.Last.Distrusted
	if len(w.Only) > 0 && distrusted != pass && policy.obstacle(w.Cluster) == "" {
		// After an edit under enforcement, only the templates that changed get a new verdict.
		if distrusted = pass; !w.Last.Enforce || w.Last.Current != policy.PolicyRef {
			outdated = policy.outdated(slices.Concat(w.Last.Outdated, policy.verdictsSoFar()))
		}
	}
	standing := w.withOperators(policy, policy.standing(w.Cluster, len(outdated) > 0))
	if standing.streak != "" && (standing.soak == 0 || w.Soaked && standing.streak == w.Last.Streak) {
		return ""
	}
	next.Current, next.Distrusted, next.Outdated = policy.PolicyRef, distrusted, append(next.Outdated, outdated...)
	next.Enforce = standing.enforce || w.Last.Enforce && w.Last.Current == policy.PolicyRef
	if standing.streak != "" {
		next.Soak, next.Streak = standing.soak, standing.streak
	}
	return standing.why
}

// inNamedOrder keeps the enabled policies that a rollout names, in its order.
func inNamedOrder(policies []wavePolicy, names []string) (ordered []wavePolicy) {
	for _, name := range names {
		for _, policy := range policies {
			listed := slices.ContainsFunc(ordered, func(o wavePolicy) bool { return o.PolicyRef == policy.PolicyRef })
			if d := policy.definition(); d != nil && !d.Spec.Disabled && policy.IsNamed(name) && !listed {
				ordered = append(ordered, policy)
			}
		}
	}
	return ordered
}
