package upgrade

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// These match the two ways in which a controller says that an API is not there. They capture only
// identifiers, so nothing else of a log can reach a finding.
var (
	failedList = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i:failed to list) \*(v\d\w{0,15})\.([A-Z]\w{0,62}): ` +
			`the server could not find the requested resource` +
			`(?: \(get ([a-z][a-z0-9-]{0,62}\.[a-z0-9.-]{1,200})\))?`)
	})
	noMatch = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`no matches for kind \\?"([A-Z]\w{0,62})\\?" in version \\?"([a-z0-9.-]{1,200})/(v\d\w{0,15})\\?"`)
	})
)

// Suspects returns the APIs that a pod's log says it could not find. The log may be old, so each
// needs confirming by discovery.
func Suspects(log []byte) (suspects []API) {
	add := func(api API) {
		if !slices.Contains(suspects, api) {
			suspects = append(suspects, api)
		}
	}
	for _, match := range failedList().FindAllSubmatch(log, -1) {
		api := API{Kind: string(match[2])}
		if len(match[3]) > 0 {
			api = ParseAPI(string(match[3]))
		}
		api.Version = string(match[1])
		add(api)
	}
	for _, match := range noMatch().FindAllSubmatch(log, -1) {
		add(API{Kind: string(match[1]), Group: string(match[2]), Version: string(match[3])})
	}
	return suspects
}

// Namespaces returns those that an operator lists as its own, in its order.
func (o Operator) Namespaces() (namespaces []string) {
	for _, related := range o.Status.RelatedObjects {
		if related.Group == "" && related.Resource == "namespaces" && related.Name != "" && !slices.Contains(namespaces, related.Name) {
			namespaces = append(namespaces, related.Name)
		}
	}
	return namespaces
}

// Name returns "<resource>.<group>" for an API that discovery does not know. Where the log gave only
// a kind, the resource is its usual plural, and the group that of the operator's most alike resource.
func (o Operator) Name(api API) (name string, inferred bool) {
	if api.Resource == "" {
		api.Resource, inferred = plural(api.Kind), true
	}
	if api.Group == "" {
		const alike = 5
		best := alike - 1
		for _, related := range o.Status.RelatedObjects {
			if n := commonPrefix(related.Resource, api.Resource); n > best && related.Group != "" {
				best, api.Group = n, clip(related.Group)
			}
		}
	}
	return strings.TrimSuffix(api.Resource+"."+api.Group, "."), inferred
}

func plural(kind string) string {
	switch kind = strings.ToLower(kind); {
	case strings.HasSuffix(kind, "s"):
		return kind + "es"
	case strings.HasSuffix(kind, "y") && !strings.HasSuffix(kind, "ay"):
		return strings.TrimSuffix(kind, "y") + "ies"
	default:
		return kind + "s"
	}
}

func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// API is a type of object, as far as a gate or a log names it. One of Resource and Kind is set.
type API struct {
	Group, Version, Resource, Kind string
}

// ParseAPI reads "<resource>.<group>[/<version>]".
func ParseAPI(text string) API {
	var api API
	text, api.Version, _ = strings.Cut(text, "/")
	api.Resource, api.Group, _ = strings.Cut(text, ".")
	return api
}
