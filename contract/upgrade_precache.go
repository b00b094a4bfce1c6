package contract

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// UpgradePreCache has a single-node site pull an ordinary upgrade's images before anything is changed. Empty, it asks for
// the release alone. The deadline Prepare ends the job.
type UpgradePreCache struct {
	// JobImage is TALM's pre-caching image. Unless set it is the worker's, or else that of the hub's TALM.
	JobImage string `json:"jobImage,omitempty"`
	// Operators are OLM operators as "<package>:<channel>", and Catalogs the images of the catalogs that have them.
	Operators []string `json:"operators,omitempty"`
	Catalogs  []string `json:"catalogs,omitempty"`
	// Images are any others to pull.
	Images []string `json:"images,omitempty"`
	// Exclude are patterns, as for grep, of the release's images to leave out.
	Exclude []string `json:"exclude,omitempty"`
	// Space is what must be free below the kubelet's threshold for collecting images. It is 35GiB unless set.
	Space string `json:"space,omitempty"`
	// Policies give what the request does not: the release, by a ClusterVersion, the catalogs, and the operators. Each is
	// "<name>" or "<namespace>/<name>". With them, a request for UpgradeActionPrepare needs no To.
	Policies []string `json:"policies,omitempty"`
	// Config is a PreCachingConfig on the hub, as "<namespace>/<name>". It too gives only what the request does not.
	Config string `json:"config,omitempty"`
}

const defaultPreCacheSpace = "35GiB"

var (
	preCacheOperator = regexp.MustCompile(`^[A-Za-z0-9][\w.+-]*:[A-Za-z0-9][\w.+-]*$`)
	preCachePattern  = regexp.MustCompile(`^[^\s\pC][^\pC]*$`)
	preCacheSpace    = regexp.MustCompile(`^(\d{1,18}(?:\.\d+)?) ?(?:([kKmMgGtT])(i)?[bB]?|[bB])$`)
)

// SpaceGiB returns Space in whole GiB, rounded up, or -1 if it is malformed.
func (p UpgradePreCache) SpaceGiB() int {
	parts := preCacheSpace.FindStringSubmatch(cmp.Or(p.Space, defaultPreCacheSpace))
	if parts == nil {
		return -1
	}
	size, _ := strconv.ParseFloat(parts[1], 64) // The pattern admits only numbers.
	base := 1000.0
	if parts[3] != "" {
		base = 1024
	}
	size *= math.Pow(base, float64(strings.Index(" kmgt", strings.ToLower(parts[2]))))
	return int(math.Ceil(min(size/(1<<30), math.MaxInt32)))
}

// Problems returns what is wrong with each value, with a Field below p.
func (p UpgradePreCache) Problems() []Problem {
	const image = "an image such as registry.example.com/app:1.2"
	var f upgradeFaults
	each := func(field string, values []string, pattern *regexp.Regexp, want string) {
		for i, value := range values {
			f.match(fmt.Sprintf("%s[%d]", field, i), value, pattern, want)
		}
	}
	if p.JobImage != "" {
		f.match("jobImage", p.JobImage, upgradeImage, image)
	}
	each("operators", p.Operators, preCacheOperator, "<package>:<channel>, such as ptp-operator:stable")
	each("catalogs", p.Catalogs, upgradeImage, image)
	each("images", p.Images, upgradeImage, image)
	each("exclude", p.Exclude, preCachePattern, "a pattern of one line, such as vsphere")
	each("policies", p.Policies, upgradeSecret, "<name> or <namespace>/<name>")
	if p.Config != "" {
		f.match("config", p.Config, upgradeConfigMap, "a PreCachingConfig as <namespace>/<name>")
	}
	if p.SpaceGiB() < 0 {
		f.add("space", "%.60q is not a size with its unit, such as 35GiB", p.Space)
	}
	return f
}

// OnlyPreCaches reports whether the request names no version, and leaves it to policies what to pre-cache.
func (r UpgradeRequest) OnlyPreCaches() bool {
	return r.To == "" && r.Action == UpgradeActionPrepare && r.PreCache != nil && len(r.PreCache.Policies) > 0
}

func (f *upgradeFaults) preCache(r UpgradeRequest) {
	p := *r.PreCache
	for _, problem := range Listed(p.Problems()) {
		f.add("preCache."+problem.Field, "%s", problem.Cause)
	}
	switch fromHub := len(p.Policies) > 0 || p.Config != ""; {
	case r.ImageBased():
		f.add("preCache", "is not for an image-based upgrade, whose Prep pulls the images")
	case r.To == "" && r.Image+r.Via != "":
		f.add("to", "is missing (image and via need it)")
	case len(p.Operators) > 0 && len(p.Catalogs) == 0 && len(p.Policies) == 0:
		f.add("preCache.catalogs", "is missing (give the image of the catalog that has the operators)")
	case len(p.Catalogs) > 0 && len(p.Operators) == 0 && !fromHub:
		f.add("preCache.operators", "is missing (name those of the catalogs' operators to pull)")
	}
}
