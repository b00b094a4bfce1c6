package yamldoc

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Require records an error unless the field holds some text, and tells whether it does.
func (r *Report) Require(f Field) bool {
	switch {
	case f.IsMap(), f.IsList():
		r.Error(f.Place, "the value is "+shape(f.node), "write text here")
	case f.Text() == "":
		r.Error(f.Place, "the field is required", "give it a value")
	}
	return f.Text() != ""
}

// OneOf records an error if the field holds text that is none of the allowed values.
func (r *Report) OneOf(f Field, allowed ...string) {
	if text := f.Text(); text != "" && !slices.Contains(allowed, text) {
		r.Error(f.Place, Quote(text)+" is not allowed", "use one of "+strings.Join(allowed, ", "))
	}
}

// Expect records a warning if the field holds text that is none of the usual values.
func (r *Report) Expect(f Field, usual ...string) {
	if text := f.Text(); text != "" && !slices.Contains(usual, text) {
		r.Warn(f.Place, Quote(text)+" is not a known value", "use one of "+strings.Join(usual, ", "))
	}
}

// CheckLabels warns of the entries of a map that Kubernetes would refuse as labels.
func (r *Report) CheckLabels(f Field) {
	for key, value := range f.Entries() {
		if len(validation.IsQualifiedName(key)) > 0 {
			r.Warn(value.Place, Quote(key)+" cannot be a label's key", labelFix)
		}
		r.CheckLabelValue(value.Place, value.Text())
	}
}

// CheckLabelValue warns of text that no label can have as its value.
func (r *Report) CheckLabelValue(at Place, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		r.Warn(at, "no label can have the value "+Quote(value), labelFix)
	}
}

const labelFix = "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
