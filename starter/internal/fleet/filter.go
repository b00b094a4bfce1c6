package fleet

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/join"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// Filter narrows a list. A field left empty matches every unit.
type Filter struct {
	Kind  contract.Kind
	Phase contract.Phase
	// Hub leaves only what is on that hub.
	Hub string
	// Selector is for Summary.Labels, as kubectl takes it.
	Selector string
	// State lists phases and conditions, such as "Failed,stalled". A unit matches if it has any.
	State string
	// Version is a site's, such as "4.19.2", or its beginning, such as "4.19".
	Version string
	// EachHub lists a set once for each hub that has it, and not once for all.
	EachHub bool
}

// compile returns the part of a filter that Temporal applies, and the rest.
func (c *Client) compile(ctx context.Context, f Filter) (query string, keep predicate, err error) {
	if query, err = f.query(); err == nil {
		keep, err = f.predicate(ctx)
	}
	if err != nil || f.Hub == "" {
		return query, keep, err
	}
	hubs, err := c.hubs(ctx, f.Hub)
	if err != nil {
		return "", nil, err
	}
	// A unit has its hub's task queue before its first memo.
	return fmt.Sprintf("%s AND TaskQueue = '%s'", query, quoting.Replace(hubs[0].TaskQueue())), keep, nil
}

// query returns the kind and the phase in Temporal's language. Only our own constants enter it.
func (f Filter) query() (string, error) {
	types := []string{contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources}
	if f.Kind != "" {
		if err := checkKind(f.Kind); err != nil {
			return "", err
		}
		types = []string{f.Kind.Workflow()}
	}
	query := visibility.RunningOfType(types...)
	switch phase := phaseNamed(string(f.Phase)); {
	case f.Phase == "":
		return query, nil
	case phase == "":
		return "", Errorf(ErrInvalid, "%q is not a phase; use one of %s", f.Phase, phaseNames())
	case phase == contract.Pending:
		return fmt.Sprintf("%s AND (%s = '%s' OR %[2]s IS NULL)", query, contract.AttrPhase, phase), nil
	default:
		return fmt.Sprintf("%s AND %s = '%s'", query, contract.AttrPhase, phase), nil
	}
}

func phaseNamed(name string) contract.Phase {
	for _, phase := range contract.Phases() {
		if strings.EqualFold(string(phase), name) {
			return phase
		}
	}
	return ""
}

func phaseNames() string { return strings.Trim(fmt.Sprint(contract.Phases()), "[]") }

type predicate func(contract.Summary) bool

func (keep predicate) of(units []contract.Summary) []contract.Summary {
	return slices.DeleteFunc(units, func(unit contract.Summary) bool { return !keep(unit) })
}

// conditions are the states that stand beside a phase.
var conditions = map[string]predicate{
	"unverified":  func(s contract.Summary) bool { return contract.Unverified(s.Outages) },
	"paused":      func(s contract.Summary) bool { return s.Paused },
	"stalled":     func(s contract.Summary) bool { return s.Stalled },
	"stale":       func(s contract.Summary) bool { return s.Stale },
	"unavailable": func(s contract.Summary) bool { return s.Unavailable },
	"queued":      func(s contract.Summary) bool { return s.Queued > 0 },
	"held":        func(s contract.Summary) bool { return s.HeldBack > 0 },
	"drifted":     func(s contract.Summary) bool { return s.Drifted > 0 },
	"tracked":     func(s contract.Summary) bool { return s.TrackedBy != "" },
	"removed":     func(s contract.Summary) bool { return s.Removed },
}

var versionPattern = regexp.MustCompile(`^\d+(\.\d+){0,2}(-[\w.-]+)?$`)

// predicate also leaves out what the caller may not view.
func (f Filter) predicate(ctx context.Context) (predicate, error) {
	reach := auth.ReachOf(ctx, contract.RoleView)
	selector, err := labels.Parse(f.Selector)
	if err != nil {
		return nil, Errorf(ErrInvalid, "the selector cannot be read (%.200s); write it as kubectl takes it", err)
	}
	if f.Version != "" && !versionPattern.MatchString(f.Version) {
		return nil, Errorf(ErrInvalid, "%.60q is not a version; give one such as 4.19 or 4.19.2", f.Version)
	}
	var states []predicate
	for name := range strings.FieldsFuncSeq(strings.ToLower(f.State), func(r rune) bool { return r == ',' || r == ' ' }) {
		if phase := phaseNamed(name); phase != "" {
			states = append(states, func(s contract.Summary) bool { return s.Phase == phase })
		} else if states = append(states, conditions[name]); conditions[name] == nil {
			known := strings.Join(slices.Sorted(maps.Keys(conditions)), " ")
			return nil, Errorf(ErrInvalid, "%.60q is not a state; use any of %s %s", name, phaseNames(), known)
		}
	}
	return func(s contract.Summary) bool {
		return reach.Has(s) && selector.Matches(labels.Set(s.Labels)) &&
			(f.Version == "" || s.Version == f.Version || strings.HasPrefix(s.Version, f.Version+".")) &&
			(len(states) == 0 || slices.ContainsFunc(states, func(has predicate) bool { return has(s) }))
	}, nil
}

func (f Filter) joined(units []contract.Summary) []contract.Summary {
	if f.EachHub {
		return units
	}
	return join.Units(units)
}
