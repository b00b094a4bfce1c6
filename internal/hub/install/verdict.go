// Package install says whether a site's install may start, and how far it has come.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// installObjects is all that the verdict depends on. Any of them may be missing.
type installObjects struct {
	shape                        wire.Shape
	deployment, install, cluster *kube.Record
	hosts, infraEnvs             []*kube.Record
}

// Read judges a site's install. percent is nil until the installer reports one.
func Read(ctx context.Context, hub kube.Reader, site string, shape wire.Shape) (verdict wire.Install, percent *int, err error) {
	objects, err := readInstallObjects(ctx, hub, site, shape)
	if missing, ok := errors.AsType[*kube.MissingAPIError](err); ok {
		return wire.Install{Stage: wire.StageAbsent, Message: missing.Error()}, nil, nil
	} else if err != nil {
		return wire.Install{}, nil, err
	}
	verdict = objects.judge(site)
	verdict.Message = contract.Clip(verdict.Message)
	if verdict.Installed() {
		if verdict.Joining, verdict.Trouble, err = joining(ctx, hub, site); kube.IgnoreMissingAPI(err) != nil {
			return wire.Install{}, nil, err
		}
		verdict.Joining = contract.Clip(verdict.Joining)
	}
	if objects.install != nil && verdict.Stage == wire.StageInstalling {
		percent = objects.install.Status.Progress.TotalPercentage
	}
	return verdict, percent, nil
}

func readInstallObjects(ctx context.Context, hub kube.Reader, site string, shape wire.Shape) (o installObjects, err error) {
	o.shape = shape
	if o.deployment, err = hub.Get(ctx, kube.DeploymentRef(site)); o.deployment == nil {
		if shape == wire.ShapeImported && kube.IgnoreMissingAPI(err) == nil {
			o.cluster, err = hub.Get(ctx, kube.ClusterRef(site))
		}
		return o, err
	}
	if o.deployment.Spec.Installed {
		o.cluster, err = hub.Get(ctx, kube.ClusterRef(site))
		if shape == wire.ShapeUnimported {
			err = kube.IgnoreMissingAPI(err)
		} else if o.cluster == nil && err == nil {
			var without bool
			if without, err = rendersNoCluster(ctx, hub, site); without {
				o.shape = wire.ShapeUnimported
			}
		}
		return o, err
	}
	installer := o.deployment.Spec.ClusterInstallRef
	kind := kube.ImageClusterInstall
	if installer.Kind != kind.Kind {
		kind = kube.AgentClusterInstall
		if o.infraEnvs, err = hub.List(ctx, kube.InfraEnv, site); err != nil {
			return o, err
		}
	}
	if o.install, err = hub.Get(ctx, kube.Ref(kind, site, cmp.Or(installer.Name, site))); err != nil {
		return o, err
	}
	o.hosts, err = hub.List(ctx, kube.Host, site)
	slices.SortFunc(o.hosts, kube.ByName)
	slices.SortFunc(o.infraEnvs, kube.ByName)
	return o, err
}

// underWay are the reasons of the Completed condition, and the installer's own states, during an install.
var underWay = []string{
	"InstallationInProgress", "ClusterInstallationInProgress",
	"preparing-for-installation", "installing", awaitsUser, "finalizing",
}

// awaitsUser is the installer's state while a host has booted from the wrong disk.
const awaitsUser = "installing-pending-user-action"

func (o installObjects) judge(site string) wire.Install {
	at := func(stage wire.Stage, message string) wire.Install {
		return wire.Install{Stage: stage, Message: message}
	}
	completed, failed, stopped := o.install.Condition("Completed"), o.install.Condition("Failed"), o.install.Condition("Stopped")
	switch {
	case o.deployment == nil && o.shape == wire.ShapeImported:
		return o.judgeJoin(site)
	case o.deployment == nil:
		return at(wire.StageAbsent, kube.DeploymentRef(site).String()+" does not exist")
	case o.deployment.Spec.Installed:
		// After a hub is restored no condition is left, and this field is the truth.
		return o.judgeImport(site)
	case o.install == nil && o.deployment.Spec.ClusterInstallRef.Name == "":
		return o.judgeProvision()
	case o.install == nil:
		return at(wire.StagePreparing, "waiting for the object that the ClusterDeployment's clusterInstallRef names")
	case completed.IsTrue():
		return at(wire.StageInstalling, "the installer has finished; waiting for Hive to mark the cluster installed")
	case failed.IsTrue():
		return at(wire.StageFailed, o.inItsWords(failed))
	case stopped.IsTrue():
		// A cancelled install has stopped without having failed.
		return at(wire.StageFailed, o.inItsWords(stopped))
	case slices.Contains(underWay, completed.Reason) || slices.Contains(underWay, o.install.Status.DebugInfo.State):
		says := cmp.Or(o.install.Status.DebugInfo.StateInfo, completed.Message, o.install.Status.DebugInfo.State)
		return o.unlessAHostFails(at(wire.StageInstalling, "waiting for the installer: "+says))
	default:
		return o.unlessAHostFails(at(wire.StagePreparing, o.obstacle()))
	}
}

func (o installObjects) judgeImport(site string) wire.Install {
	if o.cluster == nil && o.shape == wire.ShapeUnimported {
		return wire.Install{Stage: wire.StageUnimported, Message: "not imported, since Git defines no ManagedCluster for it"}
	}
	if o.cluster == nil {
		return wire.Install{Stage: wire.StageImporting, Message: kube.ClusterRef(site).String() + " does not exist"}
	}
	verdict := wire.Install{Stage: wire.StageAvailable, Configured: o.cluster.Configured(), Version: o.cluster.Labels[kube.LabelVersion]}
	if available := o.cluster.Availability(); !available.IsTrue() {
		verdict.Stage = wire.StageImporting
		verdict.Message = fmt.Sprintf("waiting for %s to be available", o.cluster.Ref())
		if why := cmp.Or(available.Message, o.cluster.Condition("ManagedClusterImportSucceeded").Message); why != "" {
			verdict.Message += ": " + why
		}
	}
	return verdict
}

func (o installObjects) inItsWords(c kube.Condition) string {
	text, info := cmp.Or(c.Message, c.Reason), o.install.Status.DebugInfo.StateInfo
	if info == "" || strings.Contains(text, info) {
		return text
	}
	return text + ": " + info
}

// unlessAHostFails puts a host's error first, since a wrong BMC password shows nowhere but on the host.
func (o installObjects) unlessAHostFails(verdict wire.Install) wire.Install {
	for _, host := range o.hosts {
		if host.Status.ErrorType != "" {
			message := fmt.Sprintf("%s has a %s: %s", host.Ref(), host.Status.ErrorType, host.Status.ErrorMessage)
			return wire.Install{Stage: verdict.Stage, Message: message, Trouble: contract.TroubleHost}
		}
	}
	if o.install.Status.DebugInfo.State == awaitsUser {
		verdict.Trouble = contract.TroubleHost
	}
	return verdict
}

// obstacle says what keeps an install from starting.
func (o installObjects) obstacle() string {
	if synced := o.install.Condition("SpecSynced"); synced.IsFalse() {
		return fmt.Sprintf("%s is not accepted: %s", o.install.Ref(), synced.Message)
	}
	for _, infraEnv := range o.infraEnvs {
		if image := infraEnv.Condition("ImageCreated"); image.IsFalse() {
			return fmt.Sprintf("waiting for the image of %s: %s", infraEnv.Ref(), image.Message)
		}
	}
	if prepared := o.install.Condition("LastInstallationPreparationFailed"); prepared.IsTrue() {
		return "the installer's preparation failed, and it tries again: " + prepared.Message
	}
	if completed := o.install.Condition("Completed"); completed.Reason == "InstallationOnHold" {
		return "waiting for holdInstallation to be removed: " + completed.Message
	}
	for _, name := range []string{"Validated", "RequirementsMet"} {
		if c := o.install.Condition(name); c.IsFalse() {
			return "waiting for the hosts to boot and pass the installer's checks: " + cmp.Or(c.Message, c.Reason)
		}
	}
	return fmt.Sprintf("waiting for the installer to take up %s", o.install.Ref())
}

// joining says which worker of an installed cluster has yet to join, and why.
func joining(ctx context.Context, hub kube.Reader, site string) (waiting string, _ contract.Trouble, _ error) {
	hosts, err := hub.List(ctx, kube.Host, site)
	hosts = slices.DeleteFunc(hosts, func(r *kube.Record) bool {
		return r.Annotations[kube.AnnotationHostRole] != kube.RoleWorker || r.DeletionTimestamp != nil
	})
	if err != nil || len(hosts) == 0 {
		return "", "", err
	}
	agents, err := hub.List(ctx, kube.Agent, site)
	slices.SortFunc(hosts, kube.ByName)
	for _, host := range hosts {
		_, detached := host.Annotations[kube.AnnotationDetached]
		why := "it has not booted yet"
		// A restored hub has no status, and there a host that is detached has joined long ago.
		joined := detached && host.Status.Provisioning.State == ""
		if i := slices.IndexFunc(agents, func(r *kube.Record) bool { return r.IsAgentOf(host.Name) }); i >= 0 {
			installed := agents[i].Condition("Installed")
			joined, why = joined || installed.IsTrue(), cmp.Or(installed.Message, "it has booted")
		}
		if !joined && (waiting == "" || host.Status.ErrorType != "") {
			waiting = fmt.Sprintf("waiting for worker %s to join: %s", host.Name, cmp.Or(host.Status.ErrorMessage, why))
			if host.Status.ErrorType != "" {
				return waiting, contract.TroubleHost, err
			}
		}
	}
	return waiting, "", err
}
