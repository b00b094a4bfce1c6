package spoke

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// privilegedRole lets an account run a privileged pod on OpenShift. The job needs no other right on the API.
const privilegedRole = "system:openshift:scc:privileged"

var (
	jobs            = resource{"/apis/batch/v1", "jobs"}
	serviceAccounts = resource{"/api/v1", "serviceaccounts"}
	roleBindings    = resource{"/apis/rbac.authorization.k8s.io/v1", "rolebindings"}
	clusterRoles    = resource{"/apis/rbac.authorization.k8s.io/v1", "clusterroles"}
)

// TALM's scripts change their root to /host, and run the node's own podman there.
var (
	hostPathsWritten = []string{"/run", "/tmp", "/var/tmp", "/var/lib/containers"}
	hostPathsRead    = []string{
		"/etc/containers", "/etc/pki/ca-trust", "/etc/resolv.conf", "/lib64", "/proc", "/sys/fs/cgroup",
		"/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share/containers", "/var/lib/cni", "/var/lib/kubelet",
	}
)

// StartPreCache makes the job that pulls a plan's images, in a namespace of its own.
func (c *Client) StartPreCache(ctx context.Context, upgradeID string, plan wire.PreCachePlan, deadline time.Duration) error {
	core := func(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }
	name := metav1.ObjectMeta{Namespace: preCacheName, Name: preCacheName}
	namespace := &corev1.Namespace{TypeMeta: core("Namespace"), ObjectMeta: metav1.ObjectMeta{
		Name: preCacheName,
		Labels: map[string]string{
			"pod-security.kubernetes.io/enforce": "privileged", "security.openshift.io/scc.podSecurityLabelSync": "false",
		},
		Annotations: map[string]string{
			annotationPreCacheOf:            wire.PreCacheRef{Upgrade: upgradeID, Digest: plan.Digest()}.String(),
			"workload.openshift.io/allowed": "management",
		},
	}}
	binding := &rbacv1.RoleBinding{
		TypeMeta: rbacType("RoleBinding"), ObjectMeta: name,
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: privilegedRole},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: preCacheName, Name: preCacheName}},
	}
	job := &batchv1.Job{TypeMeta: metav1.TypeMeta{APIVersion: "batch/v1", Kind: "Job"}, ObjectMeta: name, Spec: batchv1.JobSpec{
		ActiveDeadlineSeconds: new(int64(math.Ceil(deadline.Seconds()))), BackoffLimit: new(int32(0)),
		Template: preCachePod(plan.JobImage),
	}}
	in := func(r resource) string { return r.path(preCacheName, preCacheName) }
	for _, step := range []struct {
		path   string
		object runtime.Object
	}{
		{namespaces.path("", preCacheName), namespace},
		{in(serviceAccounts), &corev1.ServiceAccount{TypeMeta: core("ServiceAccount"), ObjectMeta: name}},
		{in(roleBindings), binding},
		{in(configMaps), &corev1.ConfigMap{TypeMeta: core("ConfigMap"), ObjectMeta: name, Data: preCacheSpec(plan)}},
		{in(jobs), job},
	} {
		if err := apply(ctx, c, step.path, step.object); err != nil {
			return err
		}
	}
	return nil
}

// preCacheSpec ends each line, since the scripts' loops pass over a last line that has no end.
func preCacheSpec(plan wire.PreCachePlan) map[string]string {
	lines := func(values []string) string { return strings.TrimPrefix(strings.Join(values, "\n")+"\n", "\n") }
	return map[string]string{
		"platform.image": plan.Release, "operators.indexes": lines(plan.Catalogs), "operators.packagesAndChannels": lines(plan.Operators),
		"excludePrecachePatterns": lines(plan.Exclude), "additionalImages": lines(plan.Images),
		"spaceRequired": strconv.Itoa(plan.SpaceGiB),
	}
}

func preCachePod(image string) corev1.PodTemplateSpec {
	spec := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: preCacheName}}
	volumes := []corev1.Volume{
		{Name: "spec", VolumeSource: corev1.VolumeSource{ConfigMap: spec}},
		{Name: "host", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
	}
	mounts := []corev1.VolumeMount{{Name: "spec", MountPath: "/etc/config", ReadOnly: true}, {Name: "host", MountPath: "/host"}}
	mount := func(paths []string, readOnly bool) {
		for _, path := range paths {
			name := "host" + strings.NewReplacer("/", "-", ".", "-").Replace(path)
			source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path}}
			volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: source})
			mounts = append(mounts, corev1.VolumeMount{Name: name, MountPath: "/host" + path, ReadOnly: readOnly})
		}
	}
	mount(hostPathsWritten, false)
	mount(hostPathsRead, true)
	node := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}
	// This keeps the pulls on the cores that a radio site reserves for the platform.
	reserved := map[string]string{"target.workload.openshift.io/management": `{"effect":"PreferredDuringScheduling"}`}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Annotations: reserved}, Spec: corev1.PodSpec{
		ServiceAccountName: preCacheName, RestartPolicy: corev1.RestartPolicyNever, Volumes: volumes,
		Containers: []corev1.Container{{
			Name: "pre-cache", Image: image, Command: []string{"/bin/bash", "-c", "/opt/precache/precache.sh"}, VolumeMounts: mounts,
			Env: []corev1.EnvVar{
				{Name: "NODE_NAME", ValueFrom: node}, {Name: "config_volume_path", Value: "/tmp/precache/config"},
			},
			SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0))},
		}},
	}}
}
