package ingit

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/memo"
)

// imageSets remembers, by digest, the image set that each site names.
var imageSets = memo.New[string, string](1)

// Releases tells the version that Git wants of each site. It reads each image set once, and is for one goroutine.
type Releases struct {
	hub   *kube.Client
	heads []*catalog.Catalog
	read  map[string]*unstructured.Unstructured
}

// NewReleases goes by the given catalogs, and by the hub for an image set that none of them has.
func NewReleases(hub *kube.Client, heads ...*catalog.Catalog) *Releases {
	units := 0
	for _, head := range heads {
		units += len(head.Units())
	}
	imageSets.Grow(2 * units)
	return &Releases{hub, heads, map[string]*unstructured.Unstructured{}}
}

// Of returns a site's release, or else says why it has none.
func (r *Releases) Of(ctx context.Context, site string) (release install.Release, whyNot string, err error) {
	name, whyNot := r.imageSetOf(site)
	if name == "" {
		return release, whyNot, nil
	}
	if _, known := r.read[name]; !known {
		imageSet, err := r.lookUp(ctx, kube.Ref(kube.ImageSet, "", name))
		if err != nil {
			return release, "", err
		}
		r.read[name] = imageSet
	}
	if release, err = install.ReleaseOf(name, r.read[name]); err != nil {
		whyNot = err.Error()
	}
	return release, whyNot, nil
}

func (r *Releases) imageSetOf(site string) (name, whyNot string) {
	for _, head := range r.heads {
		unit, defined := head.Unit(contract.Site(site))
		if !defined {
			continue
		}
		key := unit.ID.String() + " " + unit.Digest
		name, known := imageSets.Get(key)
		if !known {
			// A ClusterInstance's templates may be only on the hub.
			objects, problems := unit.Render(catalog.RenderOptions{KeepInstance: true})
			if len(contract.Errors(problems)) > 0 {
				return "", "their definition has an error"
			}
			name = install.ImageSetOf(objects)
			imageSets.Put(key, name, 1)
		}
		return name, "their definition names no image set"
	}
	return "", "Git does not define them"
}

func (r *Releases) lookUp(ctx context.Context, at contract.ObjectRef) (*unstructured.Unstructured, error) {
	for _, head := range r.heads {
		if object, found := head.Object(at); found {
			return object.Unstructured, nil
		}
	}
	return r.hub.Lookup(ctx, at)
}
