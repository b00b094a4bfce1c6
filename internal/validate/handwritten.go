package validate

import (
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// notASite warns of a ClusterDeployment that is applied as a plain object.
func notASite(object made) []contract.Problem {
	ref := object.ref
	if ref.ObjectKind != kube.ClusterDeployment || ref.Namespace == "" || ref.Namespace == ref.Name {
		return nil
	}
	cause := "the ClusterDeployment " + yamldoc.Quote(ref.Name) + " is no site: the hub imports it only from the namespace of its name"
	return []contract.Problem{object.at.Warning(cause, "give it and its namespace one name, or its install is not followed")}
}
