package contract

// VersionInGit, as the To of a rollout's upgrade, takes each site to the version of its image set in Git.
const VersionInGit = "git"

// ToGit reports whether the request, which may be nil, is for VersionInGit.
func (r *UpgradeRequest) ToGit() bool { return r != nil && r.To == VersionInGit }

// faultsInRollout is faults where VersionInGit is allowed.
func (r UpgradeRequest) faultsInRollout() (f upgradeFaults) {
	if r.ToGit() {
		if r.Image != "" {
			f.add("image", "cannot go with to: %s, since each site's image set gives the image", VersionInGit)
		}
		r.To, r.Image = "0.0.0", ""
	}
	return append(f, r.faults()...)
}

// VersionDiffers reports whether a site runs another version than that of its image set in Git.
func (s Summary) VersionDiffers() bool {
	return s.Version != "" && s.VersionInGit != "" && s.Version != s.VersionInGit
}
