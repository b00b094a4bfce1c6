package render

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Definition is one unit as its document alone describes it. Every format's Parse gives these.
// It is read-only and safe to share, and does not hold on to the document.
type Definition struct {
	ID contract.UnitID
	// Place is where the unit's name is written.
	yamldoc.Place
	// Digest covers the part of the document that this unit's render reads. Comments, line
	// numbers, the file's name and other units of the document play no part in it.
	Digest string
	// Problems are the errors and warnings that the document alone shows.
	Problems []contract.Problem

	// Hosts are a site's machines.
	Hosts []Host
	// Labels are those that the document gives a site's ManagedCluster.
	Labels map[string]string
	// Binding tells which clusters a policy set is for.
	Binding Binding

	Format Format
}

// Format is the part of a Definition that differs between formats.
type Format interface {
	// Reads lists what Render would read or look for.
	Reads(in Inputs) Reads
	// Render returns fresh objects. It is called only for a definition with no error.
	Render(in Inputs, report *yamldoc.Report) []Object
}

// Reads is all that a render depends on beside its definition. A path is a file or a
// directory, and may be missing: then the render depends on that.
type Reads struct {
	// Repo holds paths from the top of the repository, and Reference from that of the reference.
	Repo, Reference []string
	// Objects are asked of Inputs.Lookup.
	Objects []contract.ObjectRef
}

// Reads lists, sorted, what a render would read or look for.
func (d Definition) Reads(in Inputs) Reads {
	reads := d.Format.Reads(in)
	slices.Sort(reads.Repo)
	slices.Sort(reads.Reference)
	reads.Repo, reads.Reference = slices.Compact(reads.Repo), slices.Compact(reads.Reference)
	return reads
}

// Render returns the unit's objects and all its problems, those of the definition included.
// With any error there are no objects. The objects are the caller's to change.
func (d Definition) Render(in Inputs) ([]Object, []contract.Problem) {
	var report yamldoc.Report
	if report.Add(d.Problems...); report.Failed() {
		return nil, report.Problems()
	}
	objects := d.Format.Render(in, &report)
	checkDistinct(objects, &report)
	if report.Failed() {
		return nil, report.Problems()
	}
	return objects, report.Problems()
}

// InternalFault starts the cause of a problem that is ztpflow's and not the user's.
const InternalFault = "ztpflow failed on this definition: "

// InternalProblem reports a failure of ztpflow's own at the place that it was working on.
func InternalProblem(at yamldoc.Place, err error) contract.Problem {
	return at.Problem(InternalFault+yamldoc.Explain(err), "please report this with the file")
}

func checkDistinct(objects []Object, report *yamldoc.Report) {
	seen := make(map[contract.ObjectRef]bool, len(objects))
	for _, o := range objects {
		ref := o.Ref()
		if seen[ref] {
			report.Error(o.Place(), yamldoc.Quote(ref.String())+" is generated twice", "give each object a name of its own")
		}
		seen[ref] = true
	}
}
