package placement

// Bound returns every enabled policy that a binding names, once for each binding.
func (x Index) Bound() (policies []Policy) {
	for _, b := range x.bound {
		policies = append(policies, b.policies...)
	}
	return policies
}
