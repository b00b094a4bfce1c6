package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Destination is what a check must know of the new hub, beyond its objects.
type Destination struct {
	Name string
	// Rendered is the site as Git defines it there.
	Rendered []render.Object
	RunsTALM bool
}

type checker struct {
	Mover
	to        Destination
	ledger    *store.Ledger
	all       objects
	obstacles []string
}

func (c *checker) refuse(holds bool, format string, args ...any) {
	if holds {
		c.obstacles = kube.AppendNew(c.obstacles, contract.Clip(fmt.Sprintf(format, args...)))
	}
}

// Check returns all that stands in a move's way, and what it would copy. It writes nothing.
func (m Mover) Check(
	ctx context.Context, ledger *store.Ledger, to Destination,
) (obstacles []string, copied []contract.ObjectRef, _ error) {
	all, err := read(ctx, m.From, ledger)
	if err != nil {
		return nil, nil, err
	}
	c := &checker{Mover: m, to: to, ledger: ledger, all: all.travelling(m.Unit)}
	for _, o := range c.all {
		c.checkObject(o)
		copied = append(copied, refOf(o))
	}
	for _, check := range []func(context.Context) error{
		c.checkInstall, c.checkCluster, c.checkHubs, c.checkAbsent, c.checkNeeds, c.checkPolicies, c.checkWorks,
	} {
		if err := check(ctx); err != nil {
			return nil, nil, err
		}
	}
	return c.obstacles, copied, nil
}

const finishFirst = "put it back under this hub's paths until it is Ready"

// checkObject refuses what cannot be copied, or deleted afterwards, without harm.
func (c *checker) checkObject(o object) {
	at, site, record := refOf(o), c.Unit.Name, kube.RecordOf(kindOf(o), o)
	c.refuse(o.GetDeletionTimestamp() != nil, "%s is being deleted", at)
	mustBeOwn := at.ObjectKind == kube.Host || slices.Contains(kube.VitalKinds, at.ObjectKind)
	c.refuse(ofCluster(o) && !isOwn(o, c.Unit) && (mustBeOwn || record.Owner.Kind != ""), "%s is not the site's own; %s", at, finishFirst)
	elsewhere := ofCluster(o) && at.Namespace != "" && at.Namespace != site
	switch at.ObjectKind {
	case kube.ClusterDeployment:
		installer := record.Spec.ClusterInstallRef.Kind
		c.refuse(installer != kube.AgentClusterInstall.Kind && installer != kube.ImageClusterInstall.Kind,
			"%s is neither an assisted nor an image-based install, and only those can be moved", at)
		elsewhere = elsewhere || installer == kube.AgentClusterInstall.Kind && len(c.all.of(kube.InfraEnv)) == 0
	case kube.ImageClusterInstall:
		elsewhere = elsewhere || cmp.Or(kube.StringAt(o.Object, "spec", "bareMetalHostRef", "namespace"), site) != site
	case kube.InfraEnv:
		c.refuse(kube.StringAt(o.Object, "spec", "clusterRef", "name") != site,
			"%s is not bound to the cluster, so this hub would take its hosts back", at)
	case kube.Host:
		state := record.Status.Provisioning.State
		c.refuse(state != "provisioned" && state != "externally provisioned", "%s is not provisioned; %s", at, finishFirst)
	case kube.ClusterInstance:
		why := install.OperatorObstacle(record, true)
		c.refuse(why != "", "%s", why)
		for _, node := range kube.MapsAt(o.Object, "spec", "nodes") {
			elsewhere = elsewhere || kube.HostOfNode(site, node).Namespace != site
		}
	}
	c.refuse(elsewhere, "%s has its hosts outside the namespace %s, and such a site cannot be moved", at, site)
}

func (c *checker) checkInstall(ctx context.Context) error {
	deployment, cluster := c.all.find(kube.DeploymentRef(c.Unit.Name)), c.all.find(kube.ClusterRef(c.Unit.Name))
	if deployment == nil {
		c.refuse(len(c.all.of(kube.Host, kube.AgentClusterInstall, kube.ImageClusterInstall, kube.ClusterInstance)) > 0,
			"the site has an install and no ClusterDeployment; %s", finishFirst)
		return nil
	}
	shape := wire.ShapeWhole
	if cluster == nil {
		shape = wire.ShapeUnimported
	}
	verdict, _, err := install.Read(ctx, c.From, c.Unit.Name, shape)
	c.refuse(!verdict.Installed(), "the site is not installed (%s); %s", verdict.Message, finishFirst)
	c.refuse(verdict.Joining != "", "a node has yet to join: %s", verdict.Joining)
	return err
}

func (c *checker) checkCluster(ctx context.Context) error {
	o := c.all.find(kube.ClusterRef(c.Unit.Name))
	if o == nil {
		return nil
	}
	at, cluster, marks := refOf(o), kube.RecordOf(kube.ManagedCluster, o), o.GetAnnotations()
	_, noImport := marks[annotationNoImport]
	_, running := cluster.Labels[kube.LabelRunning]
	enforcement, err := inventory.EnforcementOf(ctx, c.From, c.Unit)
	c.refuse(!cluster.Availability().IsTrue() || kube.ValueAt(o.Object, "spec", "hubAcceptsClient") != true,
		"%s is not available, so the cluster cannot be told of another hub", at)
	c.refuse(running || len(enforcement) > 0 || !cluster.Configured() && !c.ledger.Configured,
		"the site's policies are still being enforced; %s", finishFirst)
	c.refuse(c.ledger.Configured && !cluster.Configured() && c.to.RunsTALM,
		"%s lacks the label %s, so TALM on hub %s would enforce every policy; add the label", at, kube.LabelDone, c.to.Name)
	c.refuse(noImport, "%s has the annotation %s, which keeps a kubeconfig from reaching the cluster", at, annotationNoImport)
	c.refuse(cluster.Labels["local-cluster"] == "true" || marks["import.open-cluster-management.io/klusterlet-deploy-mode"] == "Hosted",
		"%s is the hub itself, or its klusterlet runs there", at)
	namespace, namespaceErr := c.From.Get(ctx, kube.NamespaceRef(importNamespace))
	c.refuse(namespace == nil, "this hub has no namespace %s, in which its import controller is expected", importNamespace)
	if name := marks[annotationConfig]; name != "" {
		err = cmp.Or(err, c.needs(ctx, kube.Ref(klusterletConfig, "", name)))
	}
	served := c.From.Served(ctx, klusterletConfig)
	c.refuse(kube.IsMissingAPI(served), "this hub does not serve KlusterletConfig, by which the cluster is told of another")
	return cmp.Or(err, namespaceErr, kube.IgnoreMissingAPI(served))
}

func (c *checker) checkHubs(ctx context.Context) error {
	for _, hub := range []*kube.Client{c.From, c.To} {
		hold, err := store.ReadInstallHold(ctx, hub)
		if err != nil {
			return err
		}
		c.refuse(hold.Lasting(), "%s", hold.Reason)
	}
	if len(c.all.of(kube.ClusterInstance)) == 0 {
		return nil
	}
	runs, err := c.To.OperatorRuns(ctx, c.To)
	c.refuse(!runs, "on hub %s %s", c.to.Name, install.OperatorAbsent)
	return err
}

// checkAbsent lets the new hub have the site's namespace and plain objects already, and keep them as they are.
func (c *checker) checkAbsent(ctx context.Context) error {
	theirs, err := store.ReadLedger(ctx, c.To, c.Unit)
	if err != nil {
		return err
	}
	c.refuse(theirs.Stored() && theirs.Home(c.to.Name) && !theirs.Finished, "hub %s has a site of this name too", c.to.Name)
	found, err := read(ctx, c.To, c.ledger)
	for _, o := range found {
		original := c.all.find(refOf(o))
		credential := original != nil && slices.ContainsFunc(original.GetOwnerReferences(), func(r metav1.OwnerReference) bool {
			return r.Kind == kube.ClusterDeployment.Kind || r.Kind == kube.ImageClusterInstall.Kind
		})
		c.refuse(o.GetDeletionTimestamp() != nil, "%s is still being deleted on hub %s", refOf(o), c.to.Name)
		c.refuse(ofCluster(o) || credential, "hub %s has %s already", c.to.Name, refOf(o))
	}
	for _, host := range c.all.of(kube.Host) {
		others, listErr := c.To.Cache.ByMachine(ctx, kube.Scope{Kind: kube.Host}, kube.RecordOf(kube.Host, host).Machine())
		for _, other := range others {
			c.refuse(other.Namespace != c.Unit.Name, "%s on hub %s has the machine of %s", other.Ref(), c.to.Name, refOf(host))
		}
		err = cmp.Or(err, kube.IgnoreMissingAPI(listErr))
	}
	return err
}

func (c *checker) checkNeeds(ctx context.Context) error {
	wanted := slices.Clone(c.to.Rendered)
	for _, o := range c.all {
		wanted = append(wanted, render.Object{Unstructured: o})
	}
	for _, o := range wanted {
		at := contract.ObjectRef{ObjectKind: o.Ref().ObjectKind}
		err := c.To.Served(ctx, at.ObjectKind)
		c.refuse(kube.IsMissingAPI(err), "hub %s does not serve %s", c.to.Name, at)
		err = kube.IgnoreMissingAPI(err)
		// The others lie in the site's namespace. Only the image set of the install counts: a later one in Git is for an upgrade.
		for _, p := range install.PrerequisitesOf(o) {
			if p.Object.ObjectKind == kube.ImageSet && p.Object.Name != "" && c.all.find(o.Ref()) == o.Unstructured {
				err = cmp.Or(err, c.needs(ctx, p.Object))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// needs refuses the move unless the new hub has an object, or gets it.
func (c *checker) needs(ctx context.Context, at contract.ObjectRef) error {
	found, err := c.To.Get(ctx, at)
	c.refuse(found == nil && c.all.find(at) == nil, "hub %s lacks %s", c.to.Name, at)
	return kube.IgnoreMissingAPI(err)
}

func (c *checker) checkPolicies(ctx context.Context) error {
	placed, err := policy.OnSite(ctx, c.From, c.Unit.Name)
	for _, p := range placed {
		err = cmp.Or(err, c.needs(ctx, kube.Ref(kube.Policy, p.Namespace, p.Name)))
	}
	return err
}

// checkWorks finds what the cluster would lose: an hour after a move it deletes the objects of each work that its new hub lacks.
func (c *checker) checkWorks(ctx context.Context) error {
	var works objects
	err := c.From.Each(ctx, kube.ManifestWork, c.Unit.Name, "!open-cluster-management.io/addon-name,"+
		"!import.open-cluster-management.io/klusterlet-works", func(work object) { works = append(works, work) })
	for _, work := range works {
		orphans := kube.StringAt(work.Object, "spec", "deleteOption", "propagationPolicy") == "Orphan"
		if orphans || work.GetName() == kube.AccessName || len(work.GetOwnerReferences()) > 0 || c.all.find(refOf(work)) != nil {
			continue
		}
		found, getErr := c.To.Get(ctx, refOf(work))
		c.refuse(found == nil, "hub %s lacks %s, so the cluster would delete that work's objects; create it there", c.to.Name, refOf(work))
		err = cmp.Or(err, getErr)
	}
	return kube.IgnoreMissingAPI(err)
}
