package spoke

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// annotationPreCached lists, on the ClusterVersion, the digests of the last plans that were pulled.
	annotationPreCached = "ztpflow.io/pre-cached"
	maxPreCached        = 4
	// annotationPreCacheOf is the wire.PreCacheRef of the job's namespace.
	annotationPreCacheOf = "ztpflow.io/pre-cache-of"
	preCacheLogLines     = 200
)

// preCacheName is that of the job's namespace, and of each object in it.
const preCacheName = upgrade.PreCacheNamespace

// Releases returns the ClusterVersion, which knows the images of the versions on offer, and the number of machines.
func (c *Client) Releases(ctx context.Context) (cv upgrade.ClusterVersion, machines int, err error) {
	if cv, err = c.clusterVersion(ctx); err != nil {
		return cv, 0, err
	}
	listed, err := list[upgrade.Pool](ctx, c, pools.path("", ""))
	for _, p := range listed {
		machines += p.Status.MachineCount
	}
	return cv, machines, err
}

func preCached(cv upgrade.ClusterVersion) []string {
	return strings.Fields(cv.Metadata.Annotations[annotationPreCached])
}

func (c *Client) readPreCache(ctx context.Context, cv upgrade.ClusterVersion, ref wire.PreCacheRef) (wire.PreCacheReading, error) {
	namespace, err := find[corev1.Namespace](ctx, c, namespaces.path("", preCacheName))
	switch {
	case err != nil:
		return wire.PreCacheReading{}, err
	case slices.Contains(preCached(cv), ref.Digest):
		return wire.PreCacheReading{State: wire.PreCacheDone, Present: namespace != nil && namespace.DeletionTimestamp == nil}, nil
	case namespace == nil:
		return wire.PreCacheReading{State: wire.PreCacheAbsent}, nil
	case namespace.DeletionTimestamp != nil:
		return wire.PreCacheReading{State: wire.PreCacheLeaving}, nil
	case namespace.Annotations[annotationPreCacheOf] != ref.String():
		return wire.PreCacheReading{State: wire.PreCacheLeftover, Present: true}, nil
	}
	job, err := find[upgrade.PreCacheJob](ctx, c, jobs.path(preCacheName, preCacheName))
	if job == nil {
		return wire.PreCacheReading{State: wire.PreCacheAbsent, Present: true}, err
	}
	err = c.readPreCachePod(ctx, job)
	return upgrade.JudgePreCache(*job), err
}

// readPreCachePod comes after the job, so that the log of one that has failed is whole.
func (c *Client) readPreCachePod(ctx context.Context, job *upgrade.PreCacheJob) error {
	listed, err := list[corev1.Pod](ctx, c, pods.path(preCacheName, ""))
	if len(listed) == 0 {
		return err
	}
	job.HasPod = true
	for _, container := range listed[0].Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil {
			job.Waiting = strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": ")
			return nil
		}
	}
	// The log only adds detail, and is out of reach whenever the kubelet is.
	path := fmt.Sprintf("%s/log?tailLines=%d&limitBytes=%d", pods.path(preCacheName, listed[0].Name), preCacheLogLines, maxLogBytes)
	job.Log, _ = c.send(ctx, http.MethodGet, path, nil)
	return nil
}

// RecordPreCache notes on the cluster that a plan's images were pulled.
func (c *Client) RecordPreCache(ctx context.Context, digest string) error {
	cv, err := c.clusterVersion(ctx)
	known := preCached(cv)
	if err != nil || slices.Contains(known, digest) {
		return err
	}
	value := strings.Join(append(known[max(len(known)+1-maxPreCached, 0):], digest), " ")
	noted := patchMetadata{Annotations: map[string]*string{annotationPreCached: &value}}
	return patch(ctx, c, versionPath, mergePatch[*struct{}]{Metadata: noted})
}

// RemovePreCache deletes the job's namespace, and with it the job and its privileges. The images stay.
func (c *Client) RemovePreCache(ctx context.Context) error {
	path := namespaces.path("", preCacheName)
	// Some versions of Kubernetes refuse to delete a namespace twice.
	namespace, err := find[corev1.Namespace](ctx, c, path)
	if namespace == nil || namespace.DeletionTimestamp != nil {
		return err
	}
	if _, err = c.send(ctx, http.MethodDelete, path, nil); errors.Is(err, errNotFound) {
		return nil
	}
	return err
}
