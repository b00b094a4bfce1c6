package validate

import "github.com/ztpflow/ztpflow/contract"

// unmatchedPatches warns of a patch that changes nothing, as one with a typo in its target does.
func unmatchedPatches(f *fleet) []contract.Problem { return f.catalog.UnmatchedPatches() }
