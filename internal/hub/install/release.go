package install

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// annotationVersion gives the version of a ClusterImageSet whose tag and name do not.
const annotationVersion = "ztpflow.io/version"

// versionInText leaves out what follows a version in a tag, such as the architecture.
var versionInText = regexp.MustCompile(`\d+\.\d+\.\d+(-(ec|fc|rc)\.\d+|-0\.(nightly|ci)-\d{4}-\d\d-\d\d-\d{6})?`)

// Release is what a ClusterImageSet installs.
type Release struct {
	Version string
	// Image is set if the image set names it by digest, which is the only way in which a cluster can verify it.
	Image string
}

// ImageSetOf returns the name of the image set among a site's objects, or "".
func ImageSetOf(objects []render.Object) (name string) {
	for _, object := range objects {
		switch object.Ref().ObjectKind {
		case kube.ClusterInstance:
			return kube.StringAt(object.Object, "spec", "clusterImageSetNameRef")
		case kube.AgentClusterInstall, kube.ImageClusterInstall:
			name = kube.StringAt(object.Object, "spec", "imageSetRef", "name")
		}
	}
	return name
}

// ReleaseOf reads the image set of a name, which is nil if there is none. The error says why its version cannot be told.
func ReleaseOf(name string, imageSet *unstructured.Unstructured) (release Release, err error) {
	at := kube.Ref(kube.ImageSet, "", name)
	if imageSet == nil {
		return release, fmt.Errorf("%s does not exist", at)
	}
	image := kube.StringAt(imageSet.Object, "spec", "releaseImage")
	named, _, byDigest := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(path.Base(named), ":")
	release.Version = cmp.Or(imageSet.GetAnnotations()[annotationVersion], versionInText.FindString(tag), versionInText.FindString(name))
	if _, err := semver.Parse(release.Version); err != nil {
		return Release{}, fmt.Errorf("%s needs a full version, such as 4.19.3, in the annotation %s, in its image's tag or in its name",
			at, annotationVersion)
	}
	if byDigest {
		release.Image = image
	}
	return release, nil
}

// IsLower is false if either is not a version.
func IsLower(version, than string) bool {
	a, errA := semver.Parse(version)
	b, errB := semver.Parse(than)
	return errA == nil && errB == nil && a.LT(b)
}
