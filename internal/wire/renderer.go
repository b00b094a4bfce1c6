package wire

// Renderer is who turns a site's ClusterInstance into the objects of its install.
type Renderer string

// The renderers. A site that no ClusterInstance defines has none.
const (
	RendererZtpflow  Renderer = "ztpflow"
	RendererOperator Renderer = "operator"
)

// Rendering is what a ledger keeps of a site's ClusterInstance.
type Rendering struct {
	// Renderer is chosen when the install starts, so that no outage of the SiteConfig operator changes it.
	Renderer Renderer `json:"renderer,omitempty"`
	// SpentReinstall is the spec.reinstall.generation that Git had when the site was installed, and that so asks for nothing.
	SpentReinstall string `json:"spentReinstall,omitempty"`
}
