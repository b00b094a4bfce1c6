package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const requestTimeout = 15 * time.Second

// usualKinds are served by every hub that can install and configure a site.
var usualKinds = []contract.ObjectKind{
	{APIVersion: "hive.openshift.io/v1", Kind: "ClusterDeployment"},
	{APIVersion: "hive.openshift.io/v1", Kind: "ClusterImageSet"},
	{APIVersion: "extensions.hive.openshift.io/v1beta1", Kind: "AgentClusterInstall"},
	{APIVersion: "agent-install.openshift.io/v1beta1", Kind: "InfraEnv"},
	{APIVersion: "metal3.io/v1alpha1", Kind: "BareMetalHost"},
	{APIVersion: "cluster.open-cluster-management.io/v1", Kind: "ManagedCluster"},
	{APIVersion: "policy.open-cluster-management.io/v1", Kind: "Policy"},
	{APIVersion: "policy.open-cluster-management.io/v1", Kind: "PlacementBinding"},
}

// target is a hub that answers.
type target struct {
	address   string
	hub       *kube.Client
	discovery *discovery.DiscoveryClient
	reviews   authorization.SelfSubjectAccessReviewInterface
}

// reachHub returns nil with a finding that says why.
func reachHub(ctx context.Context, s Settings) (*target, Finding) {
	config, err := s.Hub()
	if err != nil {
		return nil, failure(checkHub, err, "check --kubeconfig")
	}
	t, err := connect(ctx, config)
	if err == nil {
		_, err = t.resources(ctx, "v1")
	}
	address := git.Redact(config.Host)
	switch {
	case err == nil:
		return t, passed(checkHub, "%s answers", address)
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		return nil, Finding{checkHub, Failed, address + " refuses the kubeconfig's credentials: " + err.Error(), "log in again, or renew the kubeconfig's token"}
	default:
		return nil, Finding{checkHub, Failed, "cannot reach " + address + ": " + err.Error(), "check the kubeconfig's server and certificate authority, and that this machine reaches the hub"}
	}
}

func connect(ctx context.Context, config *rest.Config) (t *target, err error) {
	config, t = rest.CopyConfig(config), &target{address: git.Redact(config.Host)}
	if t.hub, err = kube.New(ctx, config); err != nil {
		return nil, err
	}
	config.QPS, config.Timeout, config.ContentType, config.WarningHandler = -1, requestTimeout, runtime.ContentTypeJSON, rest.NoWarnings{}
	if t.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	reviews, err := authorization.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	t.reviews = reviews.SelfSubjectAccessReviews()
	return t, nil
}

func (t *target) resources(ctx context.Context, apiVersion string) (list metav1.APIResourceList, err error) {
	root := "/apis"
	if !strings.Contains(apiVersion, "/") {
		root = "/api"
	}
	err = t.discovery.RESTClient().Get().AbsPath(root, apiVersion).Do(ctx).Into(&list)
	return list, err
}

// resourceOf returns a *kube.MissingAPIError for a kind that is not served.
func (t *target) resourceOf(ctx context.Context, kind contract.ObjectKind) (string, error) {
	list, err := t.resources(ctx, kind.APIVersion)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	for _, r := range list.APIResources {
		if r.Kind == kind.Kind && !strings.Contains(r.Name, "/") {
			return r.Name, nil
		}
	}
	return "", &kube.MissingAPIError{Kind: kind}
}

func (t *target) examine(ctx context.Context, inGit map[contract.ObjectKind]bool, s Settings) []Finding {
	if t == nil {
		const cause, fix = "the hub does not answer", "mend that first"
		return []Finding{{checkAPIs, Skipped, cause, fix}, {checkRights, Skipped, cause, fix}}
	}
	kinds := slices.AppendSeq(slices.Clone(usualKinds), maps.Keys(inGit))
	slices.SortFunc(kinds, func(a, b contract.ObjectKind) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
	})
	kinds = slices.Compact(kinds)

	var findings []Finding
	rules := slices.Clone(baseRules)
	for _, kind := range kinds {
		group := schema.FromAPIVersionAndKind(kind.APIVersion, kind.Kind).Group
		switch resource, err := t.resourceOf(ctx, kind); {
		case err == nil && inGit[kind]:
			rules = append(rules, rule{group, []string{resource}, write})
		case err == nil:
		case !errors.As(err, new(*kube.MissingAPIError)):
			findings = append(findings, Finding{checkAPIs, Failed, fmt.Sprintf("cannot ask for %s: %v", kind.APIVersion, err), "see 'kubectl get apiservices' for one that is not available"})
		case inGit[kind]:
			findings = append(findings, Finding{checkAPIs, Failed, err.Error() + ", which Git needs", provider(group)})
		default:
			findings = append(findings, Finding{checkAPIs, Warning, err.Error() + "; nothing in Git needs it yet", provider(group)})
		}
	}
	if len(findings) == 0 {
		findings = append(findings, passed(checkAPIs, "the hub serves the %d kinds that ztpflow and Git need", len(kinds)))
	}
	return append(findings, t.examineRights(ctx, s.rights(rules))...)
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
		return "install the operator or the CRD that serves it, or mend the apiVersion in Git"
	}
}
