package catalog

import (
	"fmt"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// The limits on what one commit makes a process keep, in bytes. Each file and each build has a limit
// of its own, but a commit can hold any number of them.
const (
	// freeGrowth is what kustomize may add to each object beside maxGrowth.
	freeGrowth = 16 << 10
	// maxResourcesSize bounds the objects of one resources unit, and maxSiteSize the plain ones of a site.
	maxResourcesSize, maxSiteSize = 512 << 20, 2 * render.MaxUnitSize
	// maxRevisedWeight bounds what a commit may add without a whole load.
	maxRevisedWeight = 16 << 20
	// patchWeight is the weight of one use of a patch, whose text is shared.
	patchWeight = 128
)

// maxWeight bounds the definitions, plain objects and patches of a commit, and maxGrowth what kustomize adds to them. Tests lower both.
var maxWeight, maxGrowth = 512 << 20, 128 << 20

// addWeight counts a file or a kustomization towards maxWeight.
func (l *load) addWeight(file string, weight int) {
	if l.weight += weight; weight > l.heaviestWeight {
		l.heaviest, l.heaviestWeight = file, weight
	}
}

func (e *extent) tooHeavy() contract.Problem {
	return contract.Problem{
		File: e.heaviest, Fix: "use fewer YAML aliases, or split the repository",
		Cause: fmt.Sprintf("this is the largest file of a folder with which the commit passes the limit of %d MiB", maxWeight>>20),
	}
}

// growth is what a batch's result adds to its inputs.
func (b *batch) growth(result *built) int {
	growth := result.weight
	for _, in := range b.inputs {
		if growth -= freeGrowth; in.object != nil {
			growth -= len(in.object.content)
		}
	}
	return max(growth, 0)
}

func tooMuchGrowth(file string) contract.Problem {
	return contract.Problem{
		File: file, Cause: fmt.Sprintf("kustomize makes the objects of this commit grow by more than the limit of %d MiB", maxGrowth>>20),
		Fix: "look for a patch or a replacement that copies much into each object",
	}
}

// sizeLimit is the most bytes that the unit's plain objects may take once they are decoded.
func (u *Unit) sizeLimit() int {
	if u.ID.Kind == contract.KindResources {
		return maxResourcesSize
	}
	return maxSiteSize
}

func (u *Unit) tooLarge(last *placedObject) contract.Problem {
	cause := fmt.Sprintf("with this object the plain objects of %s pass the limit of %d MiB", u.ID, u.sizeLimit()>>20)
	return last.place().Problem(cause, "make them smaller, or split the folder into several paths")
}
