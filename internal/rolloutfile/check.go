package rolloutfile

import (
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The machine that reads the file may have no zone database.

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// pathStep is a key or an index of a path such as window.days[1] or operators["dns"].
var pathStep = regexp.MustCompile(`\w+|\[\d+\]|\["[^"]*"\]`)

// checkRequest reports the request's problems where the file has their fields. Those lie below
// spec, under the request's own names unless renamed has another for the path or a beginning of it.
func (r *reader) checkRequest(top yamldoc.Field, renamed map[string]string) {
	for _, p := range r.request.Problems() {
		path := "spec." + p.Field
		for _, step := range pathStep.FindAllStringIndex(p.Field, -1) {
			if other, has := renamed[p.Field[:step[1]]]; has {
				path = "spec." + other + p.Field[step[1]:]
			}
		}
		if path = strings.TrimPrefix(path, "spec./"); p.Field == "name" {
			path = "metadata.name"
		}
		r.Error(follow(top, path).Place, p.Cause, p.Fix)
	}
}

// follow returns the field at a path. An index counts as in a decoded list, without null items.
func follow(f yamldoc.Field, path string) yamldoc.Field {
	for _, step := range pathStep.FindAllString(path, -1) {
		key := strings.Trim(step, `[]"`)
		if index, err := strconv.Atoi(key); err == nil && f.IsList() {
			if items := f.Items(); index < len(items) {
				f = items[index]
			}
		} else {
			f = f.Get(key)
		}
	}
	return f
}

func (r *reader) checkSelector(at yamldoc.Place, text string) {
	switch selector, err := labels.Parse(text); {
	case err != nil:
		cause := yamldoc.Quote(text) + " is not a selector: " + yamldoc.Explain(err)
		r.Error(at, cause, `write it as for kubectl, such as "region=north,tier in (a,b)"`)
	case selector.Empty():
		r.Error(at, "the selector is empty", "to choose every site, write "+strconv.Quote(everySite))
	}
}

// checkKey is for the key of a label or an annotation.
func (r *reader) checkKey(at yamldoc.Place, key string) {
	if len(validation.IsQualifiedName(key)) > 0 {
		cause := yamldoc.Quote(key) + " cannot be the key of a label or an annotation"
		r.Error(at, cause, "write it like example.com/some-name or some-name")
	}
}

// checkKeys takes lists of keys, and maps.
func (r *reader) checkKeys(fields ...yamldoc.Field) {
	for _, f := range fields {
		for _, item := range f.Items() {
			r.checkKey(item.Place, item.Text())
		}
		for key, value := range f.Entries() {
			r.checkKey(value.Place, key)
		}
	}
}

// checkLabels makes errors of the warnings about labels, since the hub would refuse each site's.
func (r *reader) checkLabels(f yamldoc.Field) {
	var warnings yamldoc.Report
	warnings.CheckLabels(f)
	for _, p := range warnings.Problems() {
		p.Warning = false
		r.Add(p)
	}
}

func (r *reader) checkTimeZone(f yamldoc.Field) {
	// Local would be the zone of whichever machine runs the worker.
	if _, err := time.LoadLocation(f.Text()); err != nil || f.Text() == "Local" {
		r.Error(f.Place, yamldoc.Quote(f.Text())+" is not a time zone", "write it like Europe/Oslo or UTC")
	}
}
