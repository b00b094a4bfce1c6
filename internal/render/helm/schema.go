package helm

import (
	"bytes"
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"helm.sh/helm/v3/pkg/chart"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const schemaFile = "values.schema.json"

// noLoader keeps a schema from reading the network, or this machine's files.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

// checkSchemas checks the values of a chart and of its subcharts. under is where they lie among all values.
func (r *Release) checkSchemas(c *chart.Chart, values render.Map, under []string, report *yamldoc.Report) {
	if c.Schema != nil {
		err := validate(c.Schema, values)
		at := yamldoc.Place{File: r.fileOf(path.Join(c.ChartFullPath(), schemaFile))}
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			r.reportInvalid(invalid, under, at, report)
		} else if _, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
			// The address is not quoted, since it may hold a token.
			report.Error(at, "a $ref or $schema that leads to the network or to another file is refused", "copy that part into this file")
		} else if err != nil {
			report.Error(at, "the schema is not valid: "+yamldoc.Explain(err), "correct it")
		}
	}
	for _, sub := range c.Dependencies() {
		r.checkSchemas(sub, render.MapAt(values, sub.Name()), append(slices.Clip(under), sub.Name()), report)
	}
}

func validate(schema []byte, values render.Map) error {
	const url = "file:///" + schemaFile
	content, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	if err := compiler.AddResource(url, content); err != nil {
		return err
	}
	compiled, err := compiler.Compile(url)
	if err != nil {
		return err
	}
	return compiled.Validate(values)
}

// reportInvalid reports each rule that fails at the value in the last file that has it, or else at the schema.
func (r *Release) reportInvalid(top *jsonschema.ValidationError, under []string, schema yamldoc.Place, report *yamldoc.Report) {
	docs := r.valuesDocuments()
	leaves := leavesOf(top)
	// The library goes through a map's keys in random order.
	slices.SortFunc(leaves, func(a, b *jsonschema.ValidationError) int {
		return cmp.Or(slices.Compare(a.InstanceLocation, b.InstanceLocation), strings.Compare(ruleOf(a), ruleOf(b)))
	})
	for _, leaf := range leaves {
		if report.Full() {
			return
		}
		at, keys := schema, slices.Concat(under, leaf.InstanceLocation)
		at.Field = strings.Join(keys, ".")
		for _, doc := range docs {
			if f := follow(doc.Top(), keys); f.Given() {
				at = f.Place
			}
		}
		report.Error(at, ruleOf(leaf), "see "+schema.File)
	}
}

func leavesOf(e *jsonschema.ValidationError) (leaves []*jsonschema.ValidationError) {
	if len(e.Causes) == 0 {
		return append(leaves, e)
	}
	for _, cause := range e.Causes {
		leaves = append(leaves, leavesOf(cause)...)
	}
	return leaves
}

func ruleOf(e *jsonschema.ValidationError) string {
	switch rule := e.ErrorKind.(type) {
	case *kind.Required:
		return "the chart's schema requires " + yamldoc.Quote(strings.Join(rule.Missing, ", "))
	case *kind.AdditionalProperties:
		return "the chart's schema does not allow " + yamldoc.Quote(strings.Join(slices.Sorted(slices.Values(rule.Properties)), ", "))
	case *kind.Type:
		return "the value has the type " + rule.Got + ", and the chart's schema wants " + strings.Join(rule.Want, " or ")
	default:
		return "the value breaks the rule " + yamldoc.Quote(strings.Join(rule.KeywordPath(), ".")) + " of the chart's schema"
	}
}

// valuesDocuments returns the chart's own values, and then those that go over them.
func (r *Release) valuesDocuments() (docs []yamldoc.Document) {
	for _, f := range append([]File{r.ownValues()}, r.Values...) {
		// Read has reported any problem.
		parsed, _ := yamldoc.Parse(f.Name, f.Data)
		docs = append(docs, parsed...)
	}
	return docs
}

func follow(f yamldoc.Field, keys []string) yamldoc.Field {
	for _, key := range keys {
		items := f.Items()
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			f = items[i]
		} else {
			f = f.Get(key)
		}
	}
	return f
}
