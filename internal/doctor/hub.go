package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const requestTimeout = 15 * time.Second

// usualKinds are served by every hub that can install and configure a site.
var usualKinds = []contract.ObjectKind{
	kube.ClusterDeployment, kube.ImageSet, kube.AgentClusterInstall, kube.InfraEnv, kube.Host,
	kube.ManagedCluster, kube.Policy, kube.Binding,
}

// target is a hub that answers.
type target struct {
	address string
	hub     *kube.Client
	reviews authorization.SelfSubjectAccessReviewInterface
}

// reachHub returns nil with a finding that says why.
func reachHub(ctx context.Context, s hubSettings) (*target, Finding) {
	config, err := s.Config()
	if err != nil {
		return nil, failure(checkHub, err, "check --kubeconfig")
	}
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	t, err := connect(ctx, config)
	if err == nil {
		t.hub.SiteConfigOperator = s.SiteConfigOperator
		err = t.hub.Served(asking, kube.Namespace)
	}
	address := git.Redact(config.Host)
	switch {
	case err == nil:
		return t, passed(checkHub, "%s answers", address)
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		const fix = "log in again, or renew the kubeconfig's token"
		return nil, Finding{checkHub, Failed, address + " refuses the kubeconfig's credentials: " + err.Error(), fix}
	default:
		const fix = "check the kubeconfig's server and certificate authority, and that this machine reaches the hub"
		return nil, Finding{checkHub, Failed, "cannot reach " + address + ": " + err.Error(), fix}
	}
}

func connect(ctx context.Context, config *rest.Config) (t *target, err error) {
	config, t = rest.CopyConfig(config), &target{address: git.Redact(config.Host)}
	if t.hub, err = kube.New(ctx, config); err != nil {
		return nil, err
	}
	config.QPS, config.Timeout, config.ContentType, config.WarningHandler = -1, requestTimeout, runtime.ContentTypeJSON, rest.NoWarnings{}
	reviews, err := authorization.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	t.reviews = reviews.SelfSubjectAccessReviews()
	return t, nil
}

func (t *target) examine(ctx context.Context, inGit map[contract.ObjectKind]bool, s hubSettings) []Finding {
	if t == nil {
		const cause, fix = "the hub does not answer", "fix that first"
		return []Finding{{checkAPIs, Skipped, cause, fix}, {checkRights, Skipped, cause, fix}}
	}
	kinds := slices.AppendSeq(slices.Clone(usualKinds), maps.Keys(inGit))
	slices.SortFunc(kinds, func(a, b contract.ObjectKind) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
	})
	kinds = slices.Compact(kinds)

	var findings []Finding
	var rules []rbacv1.PolicyRule
	for _, kind := range kinds {
		group := kube.GroupOf(kind)
		switch api, err := t.hub.APIs.Resolve(ctx, kind); {
		case err == nil && inGit[kind]:
			rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{api.Resource.Resource}, Verbs: write})
		case err == nil:
		case !kube.IsMissingAPI(err):
			const fix = "see 'kubectl get apiservices' for one that is not available"
			findings = append(findings, Finding{checkAPIs, Failed, err.Error(), fix})
		case inGit[kind]:
			findings = append(findings, Finding{checkAPIs, Failed, err.Error() + ", which Git needs", provider(group)})
		default:
			findings = append(findings, Finding{checkAPIs, Warning, err.Error() + "; nothing in Git needs it yet", provider(group)})
		}
	}
	if len(findings) == 0 {
		findings = append(findings, passed(checkAPIs, "the hub serves the %d kinds that ztpflow and Git need", len(kinds)))
	}
	return append(findings, t.examineRights(ctx, s.needed(rules))...)
}

// provider says where a group's API comes from.
func provider(group string) string {
	switch {
	case group == "metal3.io":
		return "use a hub with the baremetal capability, whose operator serves this API"
	case group == "agent-install.openshift.io" || strings.HasSuffix(group, "hive.openshift.io"):
		return "install Advanced Cluster Management, and enable this API's component in its MultiClusterEngine"
	case strings.HasSuffix(group, "open-cluster-management.io"):
		return "install Advanced Cluster Management, and enable this API's component in its MultiClusterHub"
	default:
		return "install the operator or the CRD that serves it, or fix the apiVersion in Git"
	}
}
