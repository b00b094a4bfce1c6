package helm

import (
	"cmp"
	"errors"
	"path"
	"slices"

	"helm.sh/helm/v3/pkg/chartutil"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/kustomize/kyaml/yaml/merge2"

	"github.com/ztpflow/ztpflow/internal/render"
)

// The ways in which valuesInline meets the values file.
const (
	Override = "override"
	Merge    = "merge"
	Replace  = "replace"
)

var errShapes = errors.New("valuesInline and the values file give one key values of different shapes")

// mergeValues joins the values files as Helm's -f does.
func (r *Release) mergeValues() (render.Map, error) {
	merged := render.Map{}
	for i, file := range r.Values {
		values, err := chartutil.ReadValues(file.Data)
		if err == nil && i == 0 && r.Inline != "" {
			values, err = r.withInline(file, len(values) == 0)
		}
		if err != nil {
			return nil, err
		}
		layOver(merged, values)
	}
	return merged, nil
}

// ownValues returns the chart's values file, which is empty if there is none.
func (r *Release) ownValues() File {
	own := File{Name: path.Join(r.Dir, chartutil.ValuesfileName)}
	if i := slices.IndexFunc(r.Files, func(f File) bool { return f.Name == chartutil.ValuesfileName }); i >= 0 {
		own.Data = r.Files[i].Data
	}
	return own
}

// layOver keeps a null, by which Helm drops one of the chart's own values.
func layOver(base, over render.Map) {
	for key, value := range over {
		inBase, isMap := base[key].(render.Map)
		if inOver, bothMaps := value.(render.Map); isMap && bothMaps {
			layOver(inBase, inOver)
		} else {
			base[key] = value
		}
	}
}

// withInline merges as kustomize does, which reads a null, and a bare yes, unlike Helm.
func (r *Release) withInline(file File, empty bool) (chartutil.Values, error) {
	if r.ValuesMerge == Replace || empty {
		return chartutil.ReadValues([]byte(r.Inline))
	}
	winner, inlineErr := kyaml.Parse(r.Inline)
	loser, err := kyaml.Parse(string(file.Data))
	if err = cmp.Or(inlineErr, err); err != nil {
		return nil, err
	}
	if r.ValuesMerge == Merge {
		winner, loser = loser, winner
	}
	merged, err := merge2.Merge(winner, loser, kyaml.MergeOptions{})
	if err != nil {
		// The library quotes the values.
		return nil, errShapes
	}
	content, err := merged.Map()
	if err != nil {
		return nil, errShapes
	}
	return chartutil.ReadValues(render.JSON(content))
}
