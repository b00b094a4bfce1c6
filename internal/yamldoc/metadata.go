package yamldoc

// Metadata is that of a document of our own kinds, of which only the name counts.
type Metadata struct {
	Name string `json:"name"`
	// A kustomization may give every object these.
	Namespace   Ignored `json:"namespace"`
	Labels      Ignored `json:"labels"`
	Annotations Ignored `json:"annotations"`
}
