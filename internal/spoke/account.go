package spoke

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/upgrade"
)

const (
	proxyAddOn   = "cluster-proxy"
	accountAddOn = "managed-serviceaccount"
	// addOnNamespace is where an add-on runs on its cluster, unless it says otherwise.
	addOnNamespace = "open-cluster-management-agent-addon"

	// tokenValidity is how long a token lasts. The add-on replaces it when a fifth is left.
	tokenValidity = 24 * time.Hour
	// A new account is awaited for a moment, so that the first `upgrade check` of a site need not be repeated.
	newAccountWait = 10 * time.Second
	newAccountPoll = 250 * time.Millisecond

	// annotationRole tells which release's rules a ManifestWork has.
	annotationRole = "ztpflow.io/role"
	// annotationRefused has the minute in which the cluster last refused the token.
	annotationRefused = "ztpflow.io/token-refused"
)

// ErrNoAccount marks a site on which ztpflow has not yet asked for its account, or for this release's role.
var ErrNoAccount = errors.New("ztpflow has no account on the cluster yet")

// account is ztpflow's ManagedServiceAccount on one site, with the ManifestWork that gives it its role.
type account struct {
	hub      *kube.Client
	site     string
	readOnly bool
}

func (a account) ref(kind contract.ObjectKind) contract.ObjectRef {
	return kube.AccessRef(kind, a.site)
}

// open returns the token, once the cluster has the role too. It asks for whatever is missing.
func (a account) open(ctx context.Context) (string, error) {
	token, lack := a.read(ctx)
	if lack == nil {
		return token, nil
	}
	if err := a.request(ctx); err != nil {
		return "", err
	}
	if errors.Is(lack, ErrNoAccount) && !a.readOnly {
		// Running out of time leaves the last lack, which says more.
		_ = wait.PollUntilContextTimeout(ctx, newAccountPoll, newAccountWait, false, func(context.Context) (bool, error) {
			token, lack = a.read(ctx)
			return lack == nil, nil
		})
	}
	return token, lack
}

func (a account) read(ctx context.Context) (string, error) {
	at := a.ref(kube.ManifestWork)
	work, err := a.hub.Lookup(ctx, at)
	switch {
	case err != nil:
		return "", err
	case work == nil || work.GetAnnotations()[annotationRole] != roleVersion:
		return "", ErrNoAccount
	case work.GetDeletionTimestamp() != nil:
		return "", fmt.Errorf("%s is being deleted, and is made again once the cluster has let it go", at)
	}
	if why := unapplied(work); why != "" {
		return "", fmt.Errorf("the cluster does not have ztpflow's role from %s: %s", at, why)
	}
	token, err := a.token(ctx)
	if err == nil && token == "" {
		err = fmt.Errorf("%s has no token yet%s", a.ref(kube.ManagedAccount), a.ailing(ctx, accountAddOn))
	}
	return token, err
}

// unapplied says why a ManifestWork is not in force, or "".
// What is for the Lifecycle Agent may fail, since many clusters have none.
func unapplied(work *unstructured.Unstructured) string {
	applied := conditionOf(kube.MapsAt(work.Object, "status", "conditions"), "Applied")
	if applied["observedGeneration"] != work.GetGeneration() {
		return "its klusterlet has not applied it yet"
	}
	for _, manifest := range kube.MapsAt(work.Object, "status", "resourceStatus", "manifests") {
		c := conditionOf(kube.MapsAt(manifest, "conditions"), "Applied")
		if c["status"] == string(metav1.ConditionFalse) && kube.StringAt(manifest, "resourceMeta", "namespace") != upgrade.AgentNamespace {
			return fmt.Sprintf("%.300s", kube.StringAt(c, "message"))
		}
	}
	return ""
}

func conditionOf(conditions []map[string]any, name string) map[string]any {
	if i := slices.IndexFunc(conditions, func(c map[string]any) bool { return c["type"] == name }); i >= 0 {
		return conditions[i]
	}
	return nil
}

// token returns "" if the add-on has delivered none. It must never reach a log or a workflow's history.
func (a account) token(ctx context.Context) (string, error) {
	secret, err := a.hub.Fetch(ctx, a.ref(kube.Secret))
	if secret == nil {
		return "", err
	}
	token, _ := base64.StdEncoding.DecodeString(kube.StringAt(secret.Object, "data", "token")) // The hub has checked the encoding.
	return strings.TrimSpace(string(token)), nil
}

// request makes the account and its role, or puts them back as they should be.
func (a account) request(ctx context.Context) error {
	if _, err := a.addOn(ctx, proxyAddOn); err != nil {
		return err
	}
	addOn, err := a.addOn(ctx, accountAddOn)
	if err != nil || a.readOnly {
		return err
	}
	owner, err := a.owner(ctx)
	if err != nil {
		return err
	}
	namespace := cmp.Or(kube.StringAt(addOn.Object, "status", "namespace"),
		kube.StringAt(addOn.Object, "spec", "installNamespace"), addOnNamespace)
	var managed accountSpec
	managed.Rotation.Enabled, managed.Rotation.Validity.Duration = true, tokenValidity
	var work workSpec
	work.Workload.Manifests = roleFor(namespace)
	if err := put(ctx, a.hub, a.ref(kube.ManagedAccount), owner, nil, &managed); err != nil {
		return err
	}
	return put(ctx, a.hub, a.ref(kube.ManifestWork), owner, map[string]string{annotationRole: roleVersion}, &work)
}

type accountSpec struct {
	Rotation struct {
		Enabled  bool            `json:"enabled"`
		Validity metav1.Duration `json:"validity"`
	} `json:"rotation"`
}

type workSpec struct {
	Workload struct {
		Manifests []runtime.RawExtension `json:"manifests"`
	} `json:"workload"`
}

func put[Spec any](
	ctx context.Context, hub *kube.Client, at contract.ObjectRef, owner metav1.OwnerReference, annotations map[string]string, spec *Spec,
) (err error) {
	object := kube.NewObject(at)
	object.SetOwnerReferences([]metav1.OwnerReference{owner})
	object.SetAnnotations(annotations)
	if object.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(spec); err == nil {
		_, err = hub.ServerSideApply(ctx, object, metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
	}
	if err != nil {
		return fmt.Errorf("cannot make %s: %w", at, err)
	}
	return nil
}

// owner returns the site's ManagedCluster, with which the objects go even if they are made after a teardown has looked for them.
// Only a site of ours gets an account.
func (a account) owner(ctx context.Context) (metav1.OwnerReference, error) {
	ledger, err := store.ReadLedger(ctx, a.hub, contract.Site(a.site))
	if err != nil {
		return metav1.OwnerReference{}, err
	}
	cluster, err := a.hub.Get(ctx, kube.ClusterRef(a.site))
	if err != nil {
		return metav1.OwnerReference{}, err
	}
	if !ledger.Stored() || ledger.Tombstone != nil || cluster == nil || cluster.DeletionTimestamp != nil {
		return metav1.OwnerReference{},
			fmt.Errorf("%s is not a site with a cluster, or is being deprovisioned, so it gets no account", a.site)
	}
	return metav1.OwnerReference{APIVersion: cluster.Kind.APIVersion, Kind: cluster.Kind.Kind, Name: a.site, UID: cluster.UID}, nil
}

func (a account) addOn(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	at := kube.Ref(kube.AddOn, a.site, name)
	addOn, err := a.hub.Lookup(ctx, at)
	if addOn == nil && err == nil {
		component := map[string]string{proxyAddOn: "cluster-proxy-addon", accountAddOn: "managedserviceaccount"}[name]
		err = fmt.Errorf("the cluster lacks the add-on %s; enable the component %s in the MultiClusterEngine, or create %s",
			name, component, at)
	}
	return addOn, err
}

// ailing says what is wrong with an add-on, as the end of a sentence, or "".
func (a account) ailing(ctx context.Context, name string) string {
	addOn, err := a.addOn(ctx, name)
	if err != nil {
		return ": " + err.Error()
	}
	if c := conditionOf(kube.MapsAt(addOn.Object, "status", "conditions"), "Available"); c != nil && c["status"] != "True" {
		return fmt.Sprintf(": the add-on %s is not available (%.200s)", name, kube.StringAt(c, "message"))
	}
	return ""
}

// tokenRefused has the add-on look at the token again. It replaces a dead one, but looks only when it starts or the account changes.
func (a account) tokenRefused(ctx context.Context) error {
	at, minute := a.ref(kube.ManagedAccount), time.Now().UTC().Truncate(time.Minute).Format(time.RFC3339)
	live, err := a.hub.Fetch(ctx, at)
	switch {
	case err != nil || a.readOnly:
	case live == nil:
		err = a.request(ctx)
	case live.GetAnnotations()[annotationRefused] != minute:
		err = a.hub.Annotate(ctx, kube.RecordOfMetadata(at.ObjectKind, live), annotationRefused, &minute)
	}
	if err != nil {
		return fmt.Errorf("the cluster refuses the token of %s, and a new one cannot be asked for: %w", at, err)
	}
	return fmt.Errorf("the cluster refuses the token of %s, as after a pivot, until the add-on brings a new one%s",
		at, a.ailing(ctx, accountAddOn))
}

func (a account) rightRefused(ctx context.Context, refused error) error {
	if err := a.request(ctx); err != nil {
		return fmt.Errorf("%w; ztpflow's role cannot be sent again: %w", refused, err)
	}
	return fmt.Errorf("%w; ztpflow's role comes with %s, which the klusterlet applies every few minutes",
		refused, a.ref(kube.ManifestWork))
}

func (a account) tunnelDown(ctx context.Context, code int) error {
	return fmt.Errorf("cluster-proxy has no tunnel to the cluster (%d %s)%s", code, http.StatusText(code), a.ailing(ctx, proxyAddOn))
}
