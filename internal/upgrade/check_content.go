package upgrade

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	klusterletNamespace = "open-cluster-management-agent"
	countAnnotation     = "lca.openshift.io/target-ocp-version-manifest-count"
)

// barredExtras are the kinds on which Prep fails. They must be in the seed.
var barredExtras = []string{"MachineConfig", "Subscription", "OperatorGroup", "ClusterServiceVersion"}

var versionTag = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)$`)

// Manifests returns the documents in a ConfigMap's data. It fails unless there are some, and all are manifests.
func Manifests(name string, data map[string]string) (all []yamldoc.Document, err error) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		documents, problems := yamldoc.Parse(name+"/"+key, []byte(data[key]))
		if len(problems) > 0 {
			return nil, errors.New(clip(problems[0].String()))
		}
		for _, d := range documents {
			if d.APIVersion == "" || d.Kind == "" {
				return nil, fmt.Errorf("%s:%d: the document has no apiVersion or no kind", d.File, d.Line)
			}
		}
		all = append(all, documents...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("the ConfigMap %s holds no manifest", name)
	}
	return all, nil
}

// sent returns what the hub would send to the site. That is nothing once Prep has begun.
func (a imageAttempt) sent() Content {
	if state := a.lifecycle.State; state == wire.LifecyclePreparing || state == wire.LifecyclePrepared {
		return Content{}
	}
	return a.Hub.Content
}

// manifests returns what the agent would find in some ConfigMaps.
func (a imageAttempt) manifests(names []string) (all []yamldoc.Document, found []finding) {
	for _, name := range names {
		data, onHub := a.sent().ConfigMaps[name]
		exists := onHub
		if !onHub {
			data, exists = a.Site.ConfigMaps[name]
		}
		documents, err := Manifests(name, data)
		switch all = append(all, documents...); {
		case !exists:
			found = append(found, stop("the site has no ConfigMap %s, and the hub none to send before Prep", name))
		case onHub && slices.Contains(a.NoNamespace, name):
			found = append(found, stop("the ConfigMap %s cannot be sent, since the site has no such namespace", name))
		case err != nil:
			found = append(found, stop("%v", err))
		}
	}
	return all, found
}

func ofKind(documents []yamldoc.Document, kind string) []yamldoc.Document {
	return slices.DeleteFunc(slices.Clone(documents), func(d yamldoc.Document) bool { return d.Kind != kind })
}

func backupOf(restore yamldoc.Document) string { return restore.Top().Get("spec", "backupName").Text() }

func checkContent(a imageAttempt) []finding {
	seed := a.request.Seed
	extras, found := a.manifests(seed.ExtraManifests)
	for _, d := range extras {
		if slices.Contains(barredExtras, d.Kind) {
			found = append(found, stop("%s:%d: a %s cannot be an extra manifest; it belongs in the seed", d.File, d.Line, d.Kind))
		}
	}
	if tag := versionTag.FindStringSubmatch(seed.Image); tag != nil && tag[1] != a.request.To {
		found = append(found, warn("the seed's tag says %s, and Prep fails unless it holds %s", tag[1], a.request.To))
	}
	carried := 0
	for _, p := range a.Hub.Policies {
		if p.HasWave && !p.Enforced {
			carried += p.manifestsFor(a.request.To)
		}
	}
	if want, set := seed.Annotations[countAnnotation]; set && want != strconv.Itoa(carried) {
		found = append(found, stop("the site's policies have %d manifests for %s, and %s says %.20q",
			carried, a.request.To, countAnnotation, want))
	}
	return slices.Concat(checkBackups(a), checkPullSecret(a), found)
}

func checkBackups(a imageAttempt) []finding {
	names := a.request.Seed.Backups
	documents, found := a.manifests(names)
	backups, restores := ofKind(documents, "Backup"), ofKind(documents, "Restore")
	if len(names) > 0 && len(backups) == 0 && len(found) == 0 {
		found = append(found, stop("there is no Backup in %s", clip(strings.Join(names, ", "))))
	}
	for _, b := range backups {
		if !slices.ContainsFunc(restores, func(r yamldoc.Document) bool { return backupOf(r) == b.Name }) {
			found = append(found, stop("%s:%d: the Backup %.253s has no Restore", b.File, b.Line, b.Name))
		}
	}
	for _, r := range restores {
		if !slices.ContainsFunc(backups, func(b yamldoc.Document) bool { return backupOf(r) == b.Name }) {
			found = append(found, stop("%s:%d: the Restore %.253s names none of the Backups", r.File, r.Line, r.Name))
		}
	}
	if len(names) > 0 && !a.HasOADP {
		found = append(found, stop("the cluster does not serve backups.velero.io; install OADP"))
	}
	return found
}

func checkPullSecret(a imageAttempt) []finding {
	name, login := a.request.Seed.PullSecret, a.sent().PullSecret
	if login == nil {
		login = a.Site.PullSecret
	}
	switch {
	case name == "":
		return nil
	case login == nil:
		return []finding{stop("the site has no pull secret %s in %s, and the hub none to send before Prep", name, AgentNamespace)}
	case *login == "":
		return []finding{stop("the pull secret %s has no key .dockerconfigjson", name)}
	default:
		return nil
	}
}

// checkKlusterletBackup is a guard that the agent lacks: it completes an upgrade that has cut the cluster off from its hub.
func checkKlusterletBackup(a imageAttempt) []finding {
	documents, _ := a.manifests(a.request.Seed.Backups)
	if !a.Hub.Imported || slices.ContainsFunc(ofKind(documents, "Backup"), holdsKlusterlet) {
		return nil
	}
	return []finding{stop("no Backup holds the namespace %s, so the hub would lose the cluster at the pivot; "+
		"name a ConfigMap with the Backup acm-klusterlet and its Restore among the backups", klusterletNamespace)}
}

func holdsKlusterlet(backup yamldoc.Document) bool {
	names := func(f yamldoc.Field) bool { return f.Text() == klusterletNamespace || f.Text() == "*" }
	spec := backup.Top().Get("spec")
	included := spec.Get("includedNamespaces").Items()
	// This annotation narrows a Backup to the objects that it lists.
	only := backup.Top().Get("metadata", "annotations", "lca.openshift.io/apply-label").Text()
	return (len(included) == 0 || slices.ContainsFunc(included, names)) &&
		!slices.ContainsFunc(spec.Get("excludedNamespaces").Items(), names) &&
		(only == "" || strings.Contains(only, "/"+klusterletNamespace+"/"))
}

// manifestsFor counts the objects that are labelled for a version: as X.Y, as X.Y.Z or in full.
func (p SitePolicy) manifestsFor(version string) (count int) {
	release, _, _ := strings.Cut(version, "-")
	for _, target := range p.Targets {
		if target == version || target == release || strings.Count(target, ".") == 1 && strings.HasPrefix(version, target+".") {
			count++
		}
	}
	return count
}

// checkHiddenManifests finds the objects that the agent would pass over without a word.
func checkHiddenManifests(a imageAttempt) (found []finding) {
	for _, p := range a.Hub.Policies {
		const lost = "so the pivot would not carry over its %d manifests for %s"
		switch count := p.manifestsFor(a.request.To); {
		case count == 0:
		case p.Enforced:
			found = append(found, stop("policy %s is enforced on the cluster, "+lost+"; make it and its bindings inform",
				p.Name, count, a.request.To))
		case !p.HasWave:
			found = append(found, stop("policy %s has no ran.openshift.io/ztp-deploy-wave, "+lost, p.Name, count, a.request.To))
		}
	}
	return found
}
