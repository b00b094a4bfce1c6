package upgrade

import (
	"cmp"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const howToSave = "save the output of 'oc get clusterversion,clusteroperators,machineconfigpools -o yaml'"

// ParseSnapshot reads a cluster's objects from YAML or JSON: Lists, or one object a document.
// The snapshot is usable if no problem is an error.
func ParseSnapshot(file string, data []byte) (Snapshot, []contract.Problem) {
	documents, problems := yamldoc.Parse(file, data)
	if len(problems) > 0 {
		return Snapshot{}, problems
	}
	r := snapshotReader{seen: map[string]bool{}}
	for _, document := range documents {
		kind, isList := strings.CutSuffix(document.Kind, "List")
		if !isList {
			r.add(document.Top(), "")
			continue
		}
		for _, item := range document.Top().Get("items").Items() {
			r.add(item, kind)
		}
	}
	switch whole := (yamldoc.Place{File: file}); {
	case !r.seen["ClusterVersion"]:
		r.report.Error(whole, "the file holds no ClusterVersion", howToSave)
	case len(r.snapshot.Operators) == 0:
		r.report.Warn(whole, "the file holds no ClusterOperator, so none is judged", howToSave)
	case len(r.snapshot.Pools) == 0:
		r.report.Warn(whole, "the file holds no MachineConfigPool, so none is judged", howToSave)
	}
	r.snapshot.respell()
	return r.snapshot, r.report.Problems()
}

// respell undoes what a YAML tool does to a status that has lost its quotes: True becomes true.
func (s *Snapshot) respell() {
	lists := []Conditions{s.ClusterVersion.Status.Conditions}
	for _, update := range s.ClusterVersion.Status.ConditionalUpdates {
		lists = append(lists, update.Conditions)
	}
	for _, o := range s.Operators {
		lists = append(lists, o.Status.Conditions)
	}
	for _, p := range s.Pools {
		lists = append(lists, p.Status.Conditions)
	}
	for _, conditions := range lists {
		for i, c := range conditions {
			for _, status := range []string{isTrue, isFalse} {
				if strings.EqualFold(c.Status, status) {
					conditions[i].Status = status
				}
			}
		}
	}
}

type snapshotReader struct {
	snapshot Snapshot
	report   yamldoc.Report
	seen     map[string]bool
}

// add takes one object. The items of a typed list leave their kind out, and have listKind.
func (r *snapshotReader) add(object yamldoc.Field, listKind string) {
	kind, name := cmp.Or(object.Get("kind").Text(), listKind), object.Get("metadata", "name").Text()
	key := kind + " " + yamldoc.Quote(name)
	if kind == "ClusterVersion" {
		key = kind
	}
	decoder := yamldoc.Decoder{Report: &r.report, Unknown: yamldoc.IgnoreUnknown}
	switch {
	case kind == "" || name == "":
		r.report.Error(object.Place, "this is not an object with a kind and a name", howToSave)
		return
	case kind == "ClusterVersion":
		decoder.Decode(object, &r.snapshot.ClusterVersion)
	case kind == "ClusterOperator":
		var o Operator
		decoder.Decode(object, &o)
		r.snapshot.Operators = append(r.snapshot.Operators, o)
	case kind == "MachineConfigPool":
		var p Pool
		decoder.Decode(object, &p)
		r.snapshot.Pools = append(r.snapshot.Pools, p)
	case kind == "ConfigMap" && name == "admin-gates":
		decoder.Decode(object.Get("data"), &r.snapshot.AdminGates)
	case kind == "ConfigMap" && name == "admin-acks":
		decoder.Decode(object.Get("data"), &r.snapshot.AdminAcks)
	default:
		r.report.Warn(object.Place, "the "+yamldoc.Quote(kind)+" "+yamldoc.Quote(name)+" plays no part in the verdict", "")
		return
	}
	if r.seen[key] {
		r.report.Error(object.Place, "this is a second "+key, "keep one reading of one cluster in the file")
	}
	r.seen[key] = true
}
