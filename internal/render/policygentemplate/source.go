package policygentemplate

import (
	"path"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const sourceDirectory = "source-crs"

func (e *entry) sourcePath() string { return sourceDirectory + "/" + e.fileName }

// Reads implements render.Format.
func (d *definition) Reads(in render.Inputs) render.Reads {
	var reads render.Reads
	for i := range d.entries {
		name := d.entries[i].sourcePath()
		local, inside := in.InRepo(name)
		if !inside {
			continue
		}
		reads.Add(local)
		if name = path.Clean(name); local.Missing() && !strings.HasPrefix(name, "..") {
			reads.Reference = append(reads.Reference, name)
		}
	}
	return reads
}

// locate finds an entry's source among the user's, or else in the reference.
func (b *builder) locate(e *entry) (render.Path, bool) {
	local, inside := b.in.Locate(e.sourcePath(), e.at, b.report)
	if !inside || !local.Missing() {
		return local, inside
	}
	reference, inside := b.in.InReference(e.sourcePath())
	if inside && !reference.Missing() {
		return reference, true
	}
	if b.report.Full() {
		return local, false
	}
	names, _ := local.Join("..").List()
	if b.in.Reference == nil {
		b.report.Error(e.at, yamldoc.Quote(local.String())+" does not exist, and there is no reference to look in", render.ReferenceFix)
		return local, false
	}
	if inside {
		more, _ := reference.Join("..").List()
		names = append(names, more...)
	}
	cause := yamldoc.Quote(e.fileName) + " is in neither " + yamldoc.Quote(path.Join(b.in.Base, sourceDirectory)) + " nor the reference"
	fix := "add it to " + sourceDirectory + " beside the kustomization"
	if sources, _ := b.in.InReference(sourceDirectory); sources.Missing() {
		fix = render.ReferenceFix
	}
	b.report.Error(e.at, cause, yamldoc.Suggest(path.Base(e.fileName), names, fix))
	return local, false
}

// documents returns an entry's source, or nothing after an error.
func (b *builder) documents(e *entry) []yamldoc.Document {
	path, ok := b.locate(e)
	if !ok {
		return nil
	}
	file, ok := b.in.Load(path, e.at, b.report)
	if !ok {
		return nil
	}
	if len(file.Documents) == 0 {
		b.report.Error(e.at, yamldoc.Quote(path.String())+" holds no object", "fill it in, or remove this entry")
	}
	size := file.Size + len(file.Documents)*e.size()
	for i, overlay := range e.overlays[:singleDocumentSections] {
		if len(file.Documents) > 1 && overlay.Len() > 0 {
			cause := yamldoc.Quote(path.String()) + " holds several documents, so its " + sections[i] + " cannot be overlaid"
			b.report.Error(overlay.Place, cause, "split the source into files of one document")
			return nil
		}
	}
	if !b.budget.Spend(size, e.at, b.report) {
		return nil
	}
	return file.Documents
}

// size returns roughly the bytes that the entry adds to each document of its source.
func (e *entry) size() int {
	const perEntry = 64
	size := perEntry * (len(e.metadata.Labels) + len(e.metadata.Annotations))
	for _, overlay := range e.overlays {
		size += overlay.Size()
	}
	return size
}

// build returns one document of an entry's source as the entry wants it, or nil after an error.
func (b *builder) build(e *entry, doc yamldoc.Document) render.Map {
	if metadata := doc.Top().Get("metadata"); !metadata.IsMap() {
		b.report.Error(metadata.Place, "a source CR needs metadata", "add it, with a name")
		return nil
	}
	var content render.Map
	if e.policy == nil {
		content = doc.LabelledMap()
	} else {
		content = doc.Map()
		render.WarnOfUntypedLabels(b.report, doc, waveAnnotation)
		if wave := doc.Top().Get("metadata", "annotations", waveAnnotation); wave.Given() {
			render.MapAt(content, "metadata", "annotations")[waveAnnotation] = wave.Text()
		}
	}
	if b.mcp != "" {
		content, _ = withPool(content, func(text string) string {
			if !b.budget.Spend(strings.Count(text, "$mcp")*len(b.mcp), e.at, b.report) {
				return text
			}
			return strings.ReplaceAll(text, "$mcp", b.mcp)
		}).(render.Map)
	}
	e.overlay(content, b.report)
	unfilled(content, make([]string, 0, yamldoc.MaxDepth), func(path string) {
		cause := "a $placeholder is left at " + yamldoc.Quote(path) + " of " + yamldoc.Quote(e.fileName)
		b.report.Warn(e.at, cause, "give it a value in this entry")
	})
	return content
}
