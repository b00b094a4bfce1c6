package starter

import (
	"bytes"
	"flag"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter/internal/api"
)

var rewrite = flag.Bool("update", false, "write openapi.yaml from the routes and the types")

const updateCommand = "go test ./starter -run OpenAPI -update"

// document is as much of OpenAPI 3.1 as the API needs.
type document struct {
	OpenAPI    string                           `yaml:"openapi"`
	Info       map[string]string                `yaml:"info"`
	Security   []map[string][]string            `yaml:"security"`
	Paths      map[string]map[string]*operation `yaml:"paths"`
	Components struct {
		SecuritySchemes map[string]map[string]string `yaml:"securitySchemes"`
		Responses       map[string]content           `yaml:"responses"`
		Schemas         map[string]*schema           `yaml:"schemas"`
	} `yaml:"components"`
}

type operation struct {
	OperationID string                 `yaml:"operationId"`
	Summary     string                 `yaml:"summary"`
	Role        contract.Role          `yaml:"x-role,omitempty"`
	Security    *[]map[string][]string `yaml:"security,omitempty"`
	Parameters  []parameter            `yaml:"parameters,omitempty,flow"`
	RequestBody *content               `yaml:"requestBody,omitempty,flow"`
	Responses   map[string]content     `yaml:"responses"`
}

type parameter struct {
	Name     string `yaml:"name"`
	In       string `yaml:"in"`
	Required bool   `yaml:"required,omitempty"`
	Schema   schema `yaml:"schema"`
}

type content struct {
	Ref         string                        `yaml:"$ref,omitempty"`
	Description string                        `yaml:"description,omitempty"`
	Content     map[string]map[string]*schema `yaml:"content,omitempty,flow"`
}

func describeAPI(t *testing.T) *document {
	d := &document{
		OpenAPI:  "3.1.0",
		Info:     map[string]string{"title": "ztpflow", "version": "v1", "description": "x-role is the weakest role that an operation needs, on a server with authentication."},
		Security: []map[string][]string{{"token": {}}},
		Paths:    map[string]map[string]*operation{},
	}
	types := newSchemas(t)
	inJSON := func(description string, of reflect.Type, sent bool) content {
		return content{Description: description, Content: map[string]map[string]*schema{"application/json": {"schema": types.of(of, sent)}}}
	}
	d.Components.SecuritySchemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	d.Components.Responses = map[string]content{"Error": inJSON("What happened, and what to do.", reflect.TypeFor[api.ErrorBody](), false)}
	d.Components.Schemas = types.named

	for _, route := range (api.Server{}).Routes() {
		done := inJSON("Done.", route.Reply, false)
		if file := route.File; file != nil {
			done.Description += " `format=" + file.Format + "` gives a file."
			done.Content[file.ContentType] = map[string]*schema{"schema": {Type: "string"}}
		}
		op := d.add(route.Pattern, route.Summary, "200", done)
		op.Role = route.Role
		for _, name := range route.Query {
			op.Parameters = append(op.Parameters, parameter{Name: name, In: "query", Schema: schema{Type: "string"}})
		}
		if route.Body != nil {
			op.RequestBody = new(inJSON("", route.Body, true))
		}
	}
	text := map[string]map[string]*schema{"text/plain": {"schema": {Type: "string"}}}
	d.add("GET /metrics", "Read this process's metrics, for Prometheus.", "200", content{Description: "Done.", Content: text}).Role = contract.RoleView
	for _, open := range [][3]string{
		{"GET /healthz", "200", "Succeed while the process runs."},
		{"GET /readyz", "200", "Succeed while Temporal answers, and each repository's workflow runs."},
		{"POST /webhooks/git", "202", "Look at Git soon. It needs a Git host's proof of the webhook's secret."},
	} {
		d.add(open[0], open[2], open[1], inJSON("Done.", reflect.TypeFor[api.StatusBody](), false)).Security = &[]map[string][]string{}
	}
	return d
}

func (d *document) add(pattern, summary, status string, success content) *operation {
	method, path, _ := strings.Cut(pattern, " ")
	op := &operation{
		OperationID: strings.ToLower(method), Summary: summary,
		Responses: map[string]content{status: success, "default": {Ref: "#/components/responses/Error"}},
	}
	for _, word := range strings.FieldsFunc(strings.TrimPrefix(path, "/api/v1"), func(r rune) bool { return strings.ContainsRune("/-.", r) }) {
		if name := strings.Trim(word, "{}"); name != word {
			op.Parameters = append(op.Parameters, parameter{Name: name, In: "path", Required: true, Schema: schema{Type: "string"}})
			word = "By" + capitalised(name)
		}
		op.OperationID += capitalised(word)
	}
	if d.Paths[path] == nil {
		d.Paths[path] = map[string]*operation{}
	}
	d.Paths[path][strings.ToLower(method)] = op
	return op
}

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (d *document) text(t *testing.T) string {
	text := bytes.NewBufferString("# Code generated by `" + updateCommand + "`. DO NOT EDIT.\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	require.NoError(t, encoder.Encode(d))
	return text.String()
}

// withoutProse keeps a reworded comment from failing the test.
func (d *document) withoutProse() *document {
	for _, named := range d.Components.Schemas {
		named.Description = ""
		for _, property := range named.Properties {
			property.Description = ""
		}
	}
	return d
}

func TestTheOpenAPIFileMatchesTheRoutesAndTheirTypes(t *testing.T) {
	want := describeAPI(t)
	if *rewrite {
		openAPIFile = []byte(want.text(t))
		require.NoError(t, os.WriteFile("openapi.yaml", openAPIFile, 0o644))
	}
	var file document
	decoder := yaml.NewDecoder(bytes.NewReader(openAPIFile))
	decoder.KnownFields(true)
	require.NoError(t, decoder.Decode(&file))
	if got, want := file.withoutProse().text(t), want.withoutProse().text(t); got != want {
		t.Fatalf("openapi.yaml is out of date. Run `%s`, and check that its diff only adds.", updateCommand)
	}
}

func TestTheServedOpenAPIFileNamesOnlyRoutesThatExistAndSaysWhichAreOpen(t *testing.T) {
	handler := (&fakeTemporal{}).guardedAPI()
	_, served := exchange(t, handler, "GET /api/v1/openapi.json", nil, as(contract.RoleView))
	var file document
	require.NoError(t, yaml.Unmarshal([]byte(served), &file))
	require.Greater(t, len(file.Paths), 3)
	for path, operations := range file.Paths {
		for method, op := range operations {
			target := strings.ToUpper(method) + " " + wildcard.ReplaceAllString(path, "main")
			status, _ := exchange(t, handler, target, nil, "X-Gitlab-Token: "+webhookSecret)
			if op.Security == nil {
				require.Equal(t, http.StatusUnauthorized, status, target)
			} else {
				require.Less(t, status, http.StatusMultipleChoices, target)
			}
		}
	}
}
