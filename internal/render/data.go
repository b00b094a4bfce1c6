package render

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// dataFields holds, for each kind, its field of values in base64 and its field of values as text.
var dataFields = map[string][2]string{"Secret": {"data", "stringData"}, "ConfigMap": {"binaryData", "data"}}

// DataProblems returns the keys and values of a Secret or a ConfigMap for which the hub would refuse it. None quotes a value.
func DataProblems(doc yamldoc.Document) []contract.Problem {
	fields, ok := dataFields[doc.Kind]
	if !ok || doc.APIVersion != "v1" {
		return nil
	}
	var report yamldoc.Report
	encoded, fix := doc.Top().Get(fields[0]), "encode it with base64, or move it to "+fields[1]
	yamldoc.Decoder{Report: &report}.Decode(encoded, new(map[string]string))
	for _, value := range encoded.Entries() {
		if _, err := base64.StdEncoding.DecodeString(value.Text()); err != nil {
			report.Error(value.Place, "the value is not base64", fix)
		}
	}
	for _, field := range fields {
		section := doc.Top().Get(field)
		for key, value := range section.Entries() {
			if len(validation.IsConfigMapKey(key)) > 0 {
				// With a colon missing, the key may hold the value.
				at := yamldoc.Place{File: value.File, Line: value.Line, Field: section.Field}
				report.Error(at, "the hub would refuse this key", "use only letters, digits, '-', '_' and '.'")
			}
		}
	}
	return report.Problems()
}
