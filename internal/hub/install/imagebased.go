package install

import (
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// IsImageBased reports whether an object has its site installed by the image-based installer, which writes no disk.
func IsImageBased(object render.Object) bool {
	if kind := object.Ref().ObjectKind; kind != kube.ClusterInstance {
		return kind == kube.ImageClusterInstall
	}
	templates, _ := kube.ValueAt(object.Object, "spec", "templateRefs").([]any)
	return slices.ContainsFunc(templates, func(entry any) bool {
		ref, _ := entry.(map[string]any)
		return strings.HasPrefix(kube.StringAt(ref, "name"), "ibi-")
	})
}
