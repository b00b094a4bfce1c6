package catalog

import (
	"bytes"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/formats"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	// These bound the work spent on what is broken anyway.
	maxSalvageTries = 4
	maxSurveyed     = 200
)

// remains is what the text of something unreadable suggests that it holds. It only ever makes
// ztpflow wait, and nothing is applied on its word.
type remains struct {
	sites []string
	// names holds every name in the text. It is nil if not all of the text was seen.
	names map[string]bool
	// binding holds the clusters that its policies may bind.
	binding render.Binding
}

var (
	documentStart = regexp.MustCompile(`(?m)^---`)
	namePattern   = regexp.MustCompile(`\b(clusterName|name)["']?\s*:?\s*["']?([\w.:-]*\w)`)
	policyPattern = regexp.MustCompile(`PolicyGen|\bkind["']?\s*:?\s*["']?(Policy|PolicySet|Placement|PlacementRule|PlacementBinding)\b|\b(bindingRules|policyDefaults|policy-templates)\b`)
	// widening matches what could make a set bind more clusters than the text before it says.
	widening = regexp.MustCompile(`(?i)placement|selector|policySet|bindingRules|<<<<<<<|\bkind["']?\s*:\s*["']?Policy`)
)

// mentions tells whether the text names a site, an object, or a policy set as "namespace/name".
func (r *remains) mentions(name string) bool { return r.names[path.Base(name)] }

// salvage reads what it can of a file with an error.
func salvage(file string, data []byte) *remains {
	text, problems := yamldoc.Text(file, data)
	if len(problems) > 0 {
		// A file that is too large, or not in UTF-8, still shows its ASCII.
		text = data
	}
	r := skim(text)
	if !r.binding.Unknown || len(problems) > 0 {
		return r
	}
	r.binding.Unknown = false
	for _, document := range documentStart.Split(string(text), -1) {
		if policyPattern.MatchString(document) && !r.binding.Unknown {
			b := salvageBinding(file, []byte(document))
			r.binding = render.Binding{Selectors: append(r.binding.Selectors, b.Selectors...), Unknown: b.Unknown}
		}
	}
	return r
}

// skim looks at text without parsing it.
func skim(text []byte) *remains {
	if len(text) > yamldoc.MaxFileSize/8 {
		return &remains{binding: render.Binding{Unknown: bytes.Contains(text, []byte("Policy")) || bytes.Contains(text, []byte("Placement"))}}
	}
	r := &remains{names: map[string]bool{}, binding: render.Binding{Unknown: policyPattern.Match(text)}}
	isSite := bytes.Contains(text, []byte("SiteConfig")) || bytes.Contains(text, []byte("ClusterInstance")) || !r.binding.Unknown
	for _, match := range namePattern.FindAllSubmatch(text, -1) {
		r.names[string(match[2])] = true
		if isSite && string(match[1]) == "clusterName" {
			r.sites = append(r.sites, string(match[2]))
		}
	}
	return r
}

// salvageBinding reads a policy set's rules from the lines before its first error. Rules that
// are cut off could only have narrowed the set.
func salvageBinding(file string, document []byte) render.Binding {
	lines := slices.Collect(bytes.Lines(document))
	for end, tries := len(lines), 0; end > 0 && tries < maxSalvageTries; tries++ {
		docs, problems := yamldoc.Parse(file, bytes.Join(lines[:end], nil))
		if len(problems) > 0 {
			end = min(end, problems[0].Line) - 1
			continue
		}
		if len(docs) != 1 || formats.Of(docs[0]) != formats.Generator || widening.Match(bytes.Join(lines[end:], nil)) {
			break
		}
		doc, ok := docs[0], true
		if end < len(lines) {
			doc, ok = complete(doc)
		}
		if defs, _ := formats.Parse(doc); ok && len(defs) == 1 && len(defs[0].Binding.Selectors) > 0 {
			return defs[0].Binding
		}
		break
	}
	return render.Binding{Unknown: true}
}

// complete gives a set that was cut short a policy that stands for those that were cut off.
func complete(doc yamldoc.Document) (yamldoc.Document, bool) {
	content := doc.Map()
	if doc.Kind == "PolicyGenerator" {
		// A selector that is cut in its list of values has become narrower.
		for n := doc.Root; len(n.Content) > 0; n = n.Content[len(n.Content)-1] {
			if child(n, "placement") == n.Content[len(n.Content)-1] {
				return doc, false
			}
		}
		policies, _ := asText(doc.Top().Get("policies"), nil).([]any)
		content["policies"] = append(policies, render.Map{"name": "cut-off", "manifests": []any{render.Map{"path": "."}}})
		if defaults := doc.Top().Get("policyDefaults", "placement"); defaults.Given() {
			render.Ensure(content, "policyDefaults")["placement"] = asText(defaults, nil)
		}
	} else {
		spec := render.Map{"sourceFiles": []any{render.Map{"fileName": "cut-off.yaml", "policyName": "cut-off"}}}
		if rules := doc.Top().Get("spec", "bindingRules"); rules.IsMap() {
			spec["bindingRules"] = asText(rules, nil)
		}
		content["spec"] = spec
	}
	docs, _ := yamldoc.Parse(doc.File, []byte(jsonOf(content)))
	if len(docs) != 1 {
		return doc, false
	}
	return docs[0], true
}

// survey skims the files in a folder whose kustomization cannot be followed. It returns nil if
// they show neither sites nor policies.
func (l *load) survey(dir string) *remains {
	r, seen := &remains{}, 0
	// What cannot be read adds nothing.
	_ = fs.WalkDir(l.tree, dir, func(name string, e fs.DirEntry, err error) error {
		if seen++; err != nil || seen > maxSurveyed {
			return fs.SkipAll
		}
		if !e.IsDir() && isYAML(name) && !strings.HasPrefix(e.Name(), "kustomization") {
			data, _ := l.tree.ReadFile(name)
			found := skim(data)
			r.sites, r.binding.Unknown = append(r.sites, found.sites...), r.binding.Unknown || found.binding.Unknown
		}
		return nil
	})
	if len(r.sites) == 0 && !r.binding.Unknown {
		return nil
	}
	return r
}

// mayBind tells whether what failed to load may hold a policy for a cluster.
func (f *fault) mayBind(labels map[string]string) bool {
	if f.remains != nil {
		return f.remains.binding.Unknown || f.remains.binding.Matches(labels)
	}
	// Among sites, and no policy set, a missing file is taken for a site.
	for s := f.beside; s != nil; s = s.parent {
		if s.hasSites || s.hasSets {
			return s.hasSets
		}
	}
	return true
}
