// Package render holds what the renderers of every format share: the files that they may read, and the objects that they produce.
package render

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Object is a manifest for the hub. Its values are JSON's: integers are int64, and lists []any.
type Object struct {
	*unstructured.Unstructured
	// File and Line locate the document that defined or generated the object.
	File string
	Line int
}

// Place returns where the object was defined or generated.
func (o Object) Place() yamldoc.Place { return yamldoc.Place{File: o.File, Line: o.Line} }

// Ref returns the object's identity.
func (o Object) Ref() contract.ObjectRef {
	return contract.ObjectRef{
		ObjectKind: contract.ObjectKind{APIVersion: o.GetAPIVersion(), Kind: o.GetKind()},
		Namespace:  o.GetNamespace(),
		Name:       o.GetName(),
	}
}

// ObjectOf returns a fresh copy of a document as an object, if it has an identity and valid metadata.
func ObjectOf(d yamldoc.Document) (Object, []contract.Problem) {
	var report yamldoc.Report
	top := d.Top()
	for _, f := range []yamldoc.Field{top.Get("apiVersion"), top.Get("kind"), top.Get("metadata", "name")} {
		report.Require(f)
	}
	var metadata struct {
		Namespace   string            `json:"namespace"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	}
	yamldoc.Decoder{Report: &report, Unknown: yamldoc.IgnoreUnknown}.Decode(top.Get("metadata"), &metadata)
	if report.Failed() {
		return Object{}, report.Problems()
	}
	return NewObject(d.Manifest(), top.Place), nil
}
