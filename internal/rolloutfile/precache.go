package rolloutfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const preCachingKind = "PreCachingConfig"

// preCachingNames say where, below spec, a PreCachingConfig has the fields of a pre-cache.
var preCachingNames = map[string]string{
	"images": "additionalImages", "exclude": "excludePrecachePatterns", "space": "spaceRequired",
	"operators": "overrides.operatorsPackagesAndChannels",
}

// PreCachingSpec is the spec of TALM's PreCachingConfig.
type PreCachingSpec struct {
	AdditionalImages []string `json:"additionalImages"`
	Exclude          []string `json:"excludePrecachePatterns"`
	SpaceRequired    string   `json:"spaceRequired"`
	Overrides        struct {
		Operators []string `json:"operatorsPackagesAndChannels"`
		// TALM no longer reads these three.
		PlatformImage    string   `json:"platformImage"`
		PreCacheImage    string   `json:"preCacheImage"`
		OperatorsIndexes []string `json:"operatorsIndexes"`
	} `json:"overrides"`
}

// Complete gives a pre-cache what it leaves to its Config.
func (s PreCachingSpec) Complete(p contract.UpgradePreCache) contract.UpgradePreCache {
	fill := func(list *[]string, values []string) {
		if len(*list) > 0 {
			return
		}
		for _, value := range values {
			*list = append(*list, strings.TrimSpace(value))
		}
	}
	fill(&p.Images, s.AdditionalImages)
	fill(&p.Exclude, s.Exclude)
	fill(&p.Operators, s.Overrides.Operators)
	// To TALM, a number alone is bytes.
	space := strings.TrimSpace(s.SpaceRequired)
	if space != "" && strings.Trim(space, "0123456789.") == "" {
		space += "B"
	}
	p.Space, p.Config = cmp.Or(p.Space, space), ""
	return p
}

// PreCaching is a PreCachingConfig in a file.
type PreCaching struct {
	spec PreCachingSpec
	// ForTALM is true if it must reach the hub, even though one of ztpflow's rollouts reads it.
	ForTALM  bool
	Problems []contract.Problem
}

// IsPreCaching reports whether a document is a PreCachingConfig.
func IsPreCaching(doc yamldoc.Document) bool {
	return doc.Kind == preCachingKind && strings.HasPrefix(doc.APIVersion, "ran.openshift.io/")
}

// ReadPreCaching reads a document that IsPreCaching.
func ReadPreCaching(doc yamldoc.Document) PreCaching {
	var file struct {
		APIVersion string          `json:"apiVersion"`
		Kind       string          `json:"kind"`
		Metadata   yamldoc.Ignored `json:"metadata"`
		Spec       PreCachingSpec  `json:"spec"`
		Status     yamldoc.Ignored `json:"status"`
	}
	r, top := &reader{}, doc.Top()
	if decode(r, top, talmAPIVersion, &file) {
		for _, p := range file.Spec.Complete(contract.UpgradePreCache{}).Problems() {
			name := pathStep.FindString(p.Field)
			r.Error(follow(top, "spec."+preCachingNames[name]+strings.TrimPrefix(p.Field, name)).Place, p.Cause, "")
		}
	}
	for _, ignored := range [][2]string{
		{"platformImage", "the release is that of the policies' ClusterVersion"},
		{"operatorsIndexes", "the catalogs are the policies' CatalogSources"},
		{"preCacheImage", "give the server --pre-cache-image"},
	} {
		if field := top.Get("spec", "overrides", ignored[0]); field.Text() != "" || field.Len() > 0 {
			r.Warn(field.Place, "this is ignored, as it is by TALM", ignored[1])
		}
	}
	return PreCaching{file.Spec, top.Get("metadata", "annotations", keyRunBy).Text() == "talm", r.Problems()}
}

// PreCachingRef returns the PreCachingConfig that the rollout names, if any. Its namespace is empty for the rollout's own.
func (r Rollout) PreCachingRef() (namespace, name string) {
	return r.config.Namespace, r.config.Name
}

// WithPreCaching returns the rollout with its PreCachingConfig read in. If config is nil, the hub's in that namespace is meant.
func (r Rollout) WithPreCaching(config *PreCaching, namespace string) Rollout {
	if r.Request.Upgrade == nil {
		return r
	}
	upgrade, preCache := *r.Request.Upgrade, *r.Request.Upgrade.PreCache
	if preCache.Config = namespace + "/" + r.config.Name; config != nil {
		preCache, r.Problems = config.spec.Complete(preCache), slices.Concat(r.Problems, config.Problems)
	}
	upgrade.PreCache, r.Request.Upgrade = &preCache, &upgrade
	if err := upgrade.Validate(); err != nil && len(contract.Errors(r.Problems)) == 0 {
		r.Problems = append(slices.Clip(r.Problems), r.config.at.Problem(contract.Clip(err.Error()), ""))
	}
	if len(contract.Errors(r.Problems)) > 0 {
		r.Request = contract.RolloutRequest{Name: r.Request.Name}
	}
	return r
}

// configRef is a ClusterGroupUpgrade's preCachingConfigRef.
type configRef struct {
	talmReference
	at yamldoc.Place
}

// readPreCaching gives a ClusterGroupUpgrade an upgrade that only pre-caches. The upgrade itself is left to its policies.
func (r *reader) readPreCaching(spec talmSpec, at yamldoc.Field) {
	ref := configRef{spec.PreCachingConfigRef, at.Get("preCachingConfigRef").Place}
	switch named := ref.talmReference != (talmReference{}); {
	case named && !spec.PreCaching:
		r.Warn(ref.at, "this has no effect, since preCaching is not true", "")
	case named && ref.Name == "":
		r.Error(ref.at, "it has no name", "name the PreCachingConfig")
	default:
		r.config = ref
	}
	if spec.PreCaching && len(spec.ManagedPolicies) > 0 {
		r.request.Upgrade = &contract.UpgradeRequest{
			Action: contract.UpgradeActionPrepare, PreCache: &contract.UpgradePreCache{Policies: spec.ManagedPolicies},
			Deadlines: contract.UpgradeDeadlines{Prepare: r.request.Timeout},
		}
		// TALM pre-caches while enable is still false.
		r.request.Prepare = contract.RolloutPrepare{SiteTimeout: r.request.Timeout, WhilePaused: true}
	}
}

// withConfigIn completes the rollout of a file from the other documents there.
func (r Rollout) withConfigIn(own yamldoc.Document, configs []yamldoc.Document) Rollout {
	namespaceOf := func(doc yamldoc.Document) string {
		return cmp.Or(doc.Top().Get("metadata", "namespace").Text(), "default")
	}
	namespace := cmp.Or(r.config.Namespace, namespaceOf(own))
	var config *PreCaching
	for _, doc := range configs {
		if name := doc.Top().Get("metadata", "name"); name.Text() == r.config.Name && namespaceOf(doc) == namespace && config == nil {
			config = new(ReadPreCaching(doc))
		} else {
			r.Problems = append(r.Problems, name.Warning("the rollout does not use this PreCachingConfig", "see its preCachingConfigRef"))
		}
	}
	if r.config.Name == "" {
		return r
	}
	return r.WithPreCaching(config, namespace)
}
