package spoke

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
)

// What one diagnosis may read, over a link that may be thin.
const (
	maxNamespaces = 5
	maxPods       = 250
	maxLogs       = 30
	maxLogLines   = 500
	maxLogBytes   = 256 << 10
	maxSuspects   = 5
)

type pod struct {
	Metadata struct{ Name, GenerateName string }
	Spec     struct{ Containers []struct{ Name string } }
}

// Diagnose looks for APIs that an operator's pods fail to list, and that the cluster does not serve.
// No condition names such an API: only the logs do. What cannot be read is part of the finding.
func (c *Client) Diagnose(ctx context.Context, operator string) contract.UpgradeDiagnosis {
	diagnosis := contract.UpgradeDiagnosis{Operator: operator}
	o, err := get[upgrade.Operator](ctx, c, clusterOperators.path("", operator))
	if err != nil {
		diagnosis.Message = "it could not be diagnosed: " + err.Error()
		return diagnosis
	}
	namespaces := o.Namespaces()
	if namespaces = namespaces[:min(len(namespaces), maxNamespaces)]; len(namespaces) == 0 {
		diagnosis.Message = "it lists no namespace whose logs could be read"
		return diagnosis
	}
	search := logSearch{client: c}
	for _, namespace := range namespaces {
		search.namespace(ctx, namespace)
	}
	var missing []string
	diagnosis.MissingAPIs, missing = search.confirm(ctx, o)
	where := fmt.Sprintf("%.300s", strings.Join(namespaces, ", "))
	diagnosis.Message = fmt.Sprintf("no missing API shows in %d logs of %s", search.read, where)
	if len(missing) > 0 {
		diagnosis.Message = fmt.Sprintf("its pods in %s need an API that is not served: %s", where, strings.Join(missing, ", "))
	}
	if search.err != nil {
		diagnosis.Message += fmt.Sprintf(" (not everything could be read: %.400s)", search.err)
	}
	return diagnosis
}

// logSearch keeps what logs point to, and none of their text.
type logSearch struct {
	client      *Client
	tried, read int
	suspects    []upgrade.API
	// err is the first read that failed.
	err error
}

func (s *logSearch) namespace(ctx context.Context, namespace string) {
	listed, err := list[pod](ctx, s.client, fmt.Sprintf("%s?limit=%d", pods.path(namespace, ""), maxPods))
	s.err = cmp.Or(s.err, err)
	// A DaemonSet has a pod on every node. Its other pods must not crowd out a controller's.
	var first, replicas []pod
	for _, p := range listed {
		sibling := func(q pod) bool { return q.Metadata.GenerateName == p.Metadata.GenerateName }
		if p.Metadata.GenerateName != "" && slices.ContainsFunc(first, sibling) {
			replicas = append(replicas, p)
		} else {
			first = append(first, p)
		}
	}
	for _, p := range append(first, replicas...) {
		for _, container := range p.Spec.Containers {
			if s.tried++; s.tried > maxLogs {
				return
			}
			s.log(ctx, pods.path(namespace, p.Metadata.Name), container.Name)
		}
	}
}

func (s *logSearch) log(ctx context.Context, pod, container string) {
	path := fmt.Sprintf("%s/log?container=%s&tailLines=%d&limitBytes=%d", pod, url.QueryEscape(container), maxLogLines, maxLogBytes)
	log, err := s.client.send(ctx, http.MethodGet, path, nil)
	if s.err = cmp.Or(s.err, err); err != nil {
		return
	}
	s.read++
	for _, api := range upgrade.Suspects(log) {
		if !slices.Contains(s.suspects, api) && len(s.suspects) < maxLogs {
			s.suspects = append(s.suspects, api)
		}
	}
}

// confirm returns the suspects that discovery does not list, by name and in words.
func (s *logSearch) confirm(ctx context.Context, o upgrade.Operator) (names, described []string) {
	d := newDiscovery(s.client)
	for _, api := range s.suspects {
		found, err := d.lookUp(ctx, api)
		if s.err = cmp.Or(s.err, err); err != nil || found.served {
			continue
		}
		name, inferred := o.Name(cmp.Or(found.other, api))
		note := api.Version
		if found.other.Version != "" {
			note += "; only " + found.other.Version + " is served"
		} else if inferred {
			note += "; the name is inferred from the kind " + api.Kind
		}
		if !slices.Contains(names, name) && len(names) < maxSuspects {
			names, described = append(names, name), append(described, name+" ("+note+")")
		}
	}
	return names, described
}
