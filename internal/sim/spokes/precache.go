package spokes

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	preCacheScript = "/opt/precache/precache.sh"
	// A step of a pre-cache stands for a minute.
	secondsPerPull, imagesPerPull, releaseImages = 60, 20, 180
	// The disk's size and use are in KiB, as df has them. 85% of it leaves 62 GiB.
	diskSize, diskUsed, fullDiskUsed = 120 << 20, 40 << 20, 90 << 20
)

var jobs = api{"batch/v1", "jobs", "Job", true}

// pull is a Job that runs TALM's pre-caching script.
type pull struct {
	namespace       string
	seconds, pulled int
	hasPod          bool
	log             []string
	ended           conditions
}

// stepJobs runs each pre-cache. Any other Job never gets a pod.
func (c *cluster) stepJobs() (moved bool) {
	running := map[string]*pull{}
	for _, stored := range slices.Clone(c.plain) {
		if stored.Kind != jobs.kind {
			continue
		}
		job, p := typed[batchv1.Job](stored), c.pulls[stored.Metadata.UID]
		if p == nil {
			p = &pull{namespace: job.Namespace}
		}
		if running[stored.Metadata.UID] = p; len(p.ended) == 0 {
			moved = c.stepPull(job, p) || moved
		}
		c.publishPull(stored, p)
	}
	c.pulls = running
	return moved
}

func (c *cluster) stepPull(job batchv1.Job, p *pull) (moved bool) {
	if c.faults.has(faultPreCache, "hold") && p.pulled > 0 {
		return false
	}
	deadline := job.Spec.ActiveDeadlineSeconds
	if p.seconds += secondsPerPull; deadline != nil && int64(p.seconds) > *deadline {
		p.hasPod = false
		p.ended.set("Failed", true, "DeadlineExceeded", "Job was active longer than specified deadline")
		return true
	}
	spec := c.admit(job)
	if p.hasPod = spec != nil; !p.hasPod || c.faults.has(faultPreCache, "job-image") {
		return deadline != nil
	}
	total := len(strings.Fields(spec["additionalImages"] + " " + spec["operators.packagesAndChannels"]))
	if spec["platform.image"] != "" {
		total += releaseImages
	}
	switch {
	case len(p.log) == 0:
		c.checkSpace(p, spec["spaceRequired"])
	case p.pulled < total:
		p.pulled = min(p.pulled+imagesPerPull, total)
		p.say("[DEBUG]: Pulling registry.example.com/ocp/content:%d [%[1]d/%d]", p.pulled, total)
	case c.faults.has(faultPreCache, "pull"):
		p.fail("Limit number of retries reached. The image  registry.example.com/ocp/content:7 could not be pulled.")
	default:
		p.ended.set("Complete", true, "CompletionsReached", "Reached expected number of succeeded pods")
	}
	return true
}

// admit returns the data of the script's ConfigMap, or nil unless the Job runs the script and may have a privileged pod.
func (c *cluster) admit(job batchv1.Job) map[string]string {
	pod, namespace := job.Spec.Template.Spec, c.findPlain(namespaces, "", job.Namespace)
	account := subjectOf(types.NamespacedName{Namespace: job.Namespace, Name: pod.ServiceAccountName})
	privileged := func(b rbacv1.RoleBinding) bool {
		return b.RoleRef.Name == "system:openshift:scc:privileged" && slices.Contains(b.Subjects, account)
	}
	scripted := func(c corev1.Container) bool {
		return slices.Contains(slices.Concat(c.Command, c.Args), preCacheScript)
	}
	if !slices.ContainsFunc(pod.Containers, scripted) || !c.has(serviceAccounts, job.Namespace, account.Name) ||
		!slices.ContainsFunc(allPlain[rbacv1.RoleBinding](c, roleBindings), privileged) ||
		namespace == nil || namespace.Metadata.Labels["pod-security.kubernetes.io/enforce"] != "privileged" {
		return nil
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		if spec := c.findPlain(configMaps, job.Namespace, volume.ConfigMap.Name); spec != nil {
			return spec.data()
		}
	}
	return nil
}

func (c *cluster) checkSpace(p *pull, requiredGiB string) {
	used := diskUsed
	if c.faults.has(faultPreCache, "no-space") {
		used = fullDiskUsed
	}
	required, _ := strconv.Atoi(requiredGiB) // The script takes anything else for 0 too.
	p.say("[DEBUG]: Command succeeded: curl --header Authorization: Bearer sandbox-token-of-the-pod")
	p.say("[DEBUG]: highThresholdPercent: 85 diskSize: %d used: %d", diskSize, used)
	p.say("[DEBUG]: spaceRequired: %d GiB", required)
	if diskSize*85/100-used < required<<20 {
		p.fail("not enough space for precaching")
	}
}

func (p *pull) say(format string, args ...any) {
	p.log = append(p.log, "upgrades.pre-cache "+now()+" "+fmt.Sprintf(format, args...))
}

func (p *pull) fail(cause string) {
	p.say("[ERROR]: %s", cause)
	p.ended.set("Failed", true, "BackoffLimitExceeded", "Job has reached the specified backoff limit")
}

// publishPull replaces a Job by one with its status, and keeps its pod.
func (c *cluster) publishPull(job *plain, p *pull) {
	withStatus := func(head header, fields map[string]json.RawMessage, status any) *plain {
		next := &plain{header: head, fields: map[string]json.RawMessage{}}
		maps.Copy(next.fields, fields)
		next.fields["status"], _ = json.Marshal(status) // These statuses always encode.
		return next
	}
	within, name := fromWithin(http.MethodPut), job.Metadata.Name+"-pod"
	c.storePlain(within, job, withStatus(job.header, job.fields, map[string]conditions{"conditions": p.ended}))
	var container corev1.ContainerStatus
	if len(p.log) == 0 {
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling the image"}
	}
	switch old := c.findPlain(pods, p.namespace, name); {
	case p.hasPod:
		status := corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{container}}
		c.storePlain(within, old, withStatus(c.ownHeader(pods, p.namespace, name), nil, status))
	case old != nil:
		c.storePlain(within, old, nil)
	}
}

// pullIn returns the pre-cache in a namespace, or nil.
func (c *cluster) pullIn(namespace string) *pull {
	for _, p := range c.pulls {
		if p.namespace == namespace {
			return p
		}
	}
	return nil
}
