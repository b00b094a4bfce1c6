package gitrepo

// Parent returns a commit's first parent, or "" if it has none or is not in the mirror.
func (r *Repo) Parent(commit string) string {
	if described, _ := r.mirror.Describe(commit); len(described.Parents) > 0 {
		return described.Parents[0]
	}
	return ""
}
