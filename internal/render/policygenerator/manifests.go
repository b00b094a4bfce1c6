package policygenerator

import (
	"path"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Reads implements render.Format.
func (d *definition) Reads(in render.Inputs) (reads render.Reads) {
	var paths []string
	for _, p := range d.Policies {
		for _, m := range p.Manifests {
			paths = append(paths, m.Path, m.OpenAPI.Path)
		}
	}
	for _, s := range d.placed {
		paths = append(paths, s.target.path)
	}
	for _, written := range render.Distinct(paths) {
		switch p, inside := in.InRepo(written); {
		case written == "" || !inside:
		case isKustomization(p):
			reads.Repo = append(reads.Repo, kustomize.Reads(in.Repo, p.Name())...)
		default:
			reads.Add(p)
		}
	}
	return reads
}

func isKustomization(dir render.Path) bool {
	return dir.IsDir() && (!dir.Join("kustomization.yaml").Missing() || !dir.Join("kustomization.yml").Missing())
}

// locate resolves a path that must lie below the base directory.
func (b *builder) locate(written string, at yamldoc.Place) (render.Path, bool) {
	p, inside := b.in.InRepo(written)
	base, err := render.Resolve(b.in.Repo, path.Clean(b.in.Base))
	resolved := p.Name()
	if inside && err == nil {
		if _, err = p.Stat(); err == nil {
			resolved, err = render.Resolve(b.in.Repo, p.Name())
		}
	}
	switch {
	case err != nil:
		p.ReportUnreadable(b.report, at, err)
	case !inside || resolved == base || base != "." && !strings.HasPrefix(resolved, base+"/"):
		b.report.Error(at, yamldoc.Quote(written)+" is not below the directory of the kustomization", "move it there")
	default:
		return p, true
	}
	return p, false
}

// objects returns the patched objects of a manifest item, and whether it could read them all.
func (b *builder) objects(m *manifest) ([]render.Map, bool) {
	p, ok := b.locate(m.Path, m.at)
	if !ok {
		return nil, false
	}
	docs, ok := b.documents(p, m)
	var schema []byte
	if m.OpenAPI.Path != "" {
		schema = b.schema(m)
		ok = ok && schema != nil
	}
	for _, doc := range docs {
		ok = b.budget.Spend(doc.Top().Size(), m.at, b.report) && ok
	}
	if !ok {
		return nil, false
	}
	if len(m.Patches) > 0 && len(docs) > 0 {
		docs, ok = b.patch(m, docs, !p.IsDir(), schema)
	} else if !isKustomization(p) {
		for _, doc := range docs {
			render.WarnOfUntypedLabels(b.report, doc, "")
		}
	}
	objects := make([]render.Map, len(docs))
	for i, doc := range docs {
		objects[i] = doc.Map()
	}
	return objects, ok
}

func (b *builder) documents(p render.Path, m *manifest) ([]yamldoc.Document, bool) {
	switch {
	case isKustomization(p):
		return b.build(p, m)
	case p.IsDir():
		return b.directory(p, m)
	}
	file, ok := b.in.Load(p, m.at, b.report)
	if ok && len(file.Documents) == 0 {
		b.report.Error(m.at, yamldoc.Quote(m.Path)+" holds no object", "fill it in, or remove this manifest")
		return nil, false
	}
	return file.Documents, ok
}

func (b *builder) directory(dir render.Path, m *manifest) ([]yamldoc.Document, bool) {
	names, err := dir.List()
	if err != nil {
		dir.ReportUnreadable(b.report, m.at, err)
		return nil, false
	}
	var docs []yamldoc.Document
	all, size := true, 0
	for _, name := range names {
		if p := dir.Join(name); size <= render.MaxUnitSize && slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) && !p.IsDir() {
			file, ok := b.in.Load(p, m.at, b.report)
			docs, all, size = append(docs, file.Documents...), all && ok, size+file.Size
		}
	}
	return docs, all
}

func (b *builder) build(dir render.Path, m *manifest) ([]yamldoc.Document, bool) {
	key := []string{"kustomization"}
	for _, name := range kustomize.Reads(b.in.Repo, dir.Name()) {
		// A directory with no hash fails the build, which is then not kept.
		hash, _ := b.in.Repo.Hash(name)
		key = append(key, name, hash)
	}
	build := render.Build{Tree: b.in.Repo, Dir: dir.Name(), Key: render.Digest(key...)}
	return b.kustomized(build, m.at, "cannot build "+yamldoc.Quote(m.Path))
}

// kustomized runs a build unless the cache has its result. what says what failed, if it does.
func (b *builder) kustomized(build render.Build, at yamldoc.Place, what string) ([]yamldoc.Document, bool) {
	build.File = at.File
	docs, err := render.Memo(b.in.Cache, build.Key, func() ([]yamldoc.Document, int, error) {
		docs, err := b.in.Builder.Documents(build)
		size := 0
		for _, doc := range docs {
			size += doc.Top().Size()
		}
		return docs, render.NodeFactor * size, err
	})
	if err != nil {
		p := kustomize.ProblemOf(err)
		fix := p.Fix
		p.Fix = ""
		b.report.Add(contract.Problem{
			File: at.File, Line: at.Line, Field: at.Field, Cause: what + ": " + p.String(), Fix: fix, Provisional: p.Provisional,
		})
	}
	return docs, err == nil
}
