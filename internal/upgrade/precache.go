package upgrade

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// PreCacheWait is the name of the wait for a pre-cache.
const PreCacheWait = "pre-cache"

// PreCacheNamespace holds the job on its cluster.
const PreCacheNamespace = "ztpflow-pre-cache"

// defaultPreCache is TALM's timeout.
const defaultPreCache = 4 * time.Hour

// What TALM's scripts log. Only these values are taken from a log, since another line holds the pod's token.
var (
	logPulling  = regexp.MustCompile(`Pulling \S+ \[(\d{1,6})/([1-9]\d{0,5})\]`)
	logNoSpace  = regexp.MustCompile(`not enough space for precaching`)
	logDisk     = regexp.MustCompile(`highThresholdPercent: (\d+) diskSize: +(\d+) used: +(\d+)`)
	logRequired = regexp.MustCompile(`spaceRequired: ([1-9]\d{0,9}) GiB`)
	// Long counted repeats are slow to compile, and every command of the CLI would wait for that.
	logUnpulled = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`The image +([\w.:/@-]{1,253}) could not be pulled`)
	})
	logCatalog = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`failed for index ([\w.:/@-]{1,253})`)
	})
)

// PreCacheJob is the job that pulls the images, with its pod.
type PreCacheJob struct {
	Spec struct {
		Deadline int64 `json:"activeDeadlineSeconds"`
	} `json:"spec"`
	Status struct {
		Conditions Conditions `json:"conditions"`
	} `json:"status"`
	// HasPod is false until the cluster has made one. Waiting is why its container has not started.
	HasPod  bool   `json:"-"`
	Waiting string `json:"-"`
	Log     []byte `json:"-"`
}

// PreCacheLimit is the job's deadline.
func (d Deadlines) PreCacheLimit() time.Duration { return limit(d.Prepare, defaultPreCache) }

// PreCache waits for a job that runs, or is being deleted.
func (d Deadlines) PreCache(r wire.PreCacheReading) []Wait {
	switch r.State {
	case wire.PreCacheRunning:
		return []Wait{{Kind: contract.UpgradeOfStage, Name: PreCacheWait, Message: r.Message, Limit: d.PreCacheLimit()}}
	case wire.PreCacheLeaving:
		return d.Cluster(PreCacheWait, "the namespace of an earlier pre-cache is still being deleted")
	default:
		return nil
	}
}

// JudgePreCache says how far a job is.
func JudgePreCache(job PreCacheJob) wire.PreCacheReading {
	r := wire.PreCacheReading{State: wire.PreCacheRunning, Present: true}
	switch failed, pulling := job.Status.Conditions.Get("Failed"), lastMatch(logPulling, job.Log); {
	case job.Status.Conditions.Get("Complete").Status == isTrue:
		r.State = wire.PreCacheSucceeded
	case failed.Status == isTrue:
		r.State, r.Message = wire.PreCacheFailed, job.cause(failed)
	case !job.HasPod:
		r.Message, r.Milestone = "its job has no pod yet", "created"
	case job.Waiting != "":
		// A container that cannot be pulled goes back and forth between two reasons.
		r.Message, r.Milestone = clip("its pod has not started: "+job.Waiting), "waiting"
	case pulling == nil:
		r.Message, r.Milestone = "listing the images to pull", "started"
	default:
		r.Message = fmt.Sprintf("pulling image %s of %s", pulling[1], pulling[2])
		r.Milestone = fmt.Sprintf("%.0f tenths of %s", 10*number(pulling[1])/number(pulling[2]), pulling[2])
	}
	return r
}

func (job PreCacheJob) cause(failed Condition) string {
	switch image, catalog := lastMatch(logUnpulled(), job.Log), lastMatch(logCatalog(), job.Log); {
	case failed.Reason == "DeadlineExceeded":
		return fmt.Sprintf("it had not finished after %s; what it pulled stays, so start it again, or raise the deadline prepare",
			time.Duration(job.Spec.Deadline)*time.Second)
	case logNoSpace.Match(job.Log):
		return "the node lacks disk space" + job.space() + "; free some in /var/lib/containers, or exclude images and ask for less space"
	case image != nil:
		return "the image " + image[1] + " could not be pulled; check the site's mirror and pull secret"
	case catalog != nil:
		return "the catalog " + catalog[1] + " could not be read; check the site's mirror and pull secret"
	default:
		return clip("its job failed (" + cmp.Or(failed.Message, failed.Reason) + "); check that the site can pull the release image")
	}
}

func (job PreCacheJob) space() (text string) {
	if disk := lastMatch(logDisk, job.Log); disk != nil {
		freeKiB := number(disk[1])/100*number(disk[2]) - number(disk[3])
		text = fmt.Sprintf(": %.0f GiB are free below the kubelet's threshold of %s%%", max(freeKiB, 0)/(1<<20), disk[1])
	}
	if required := lastMatch(logRequired, job.Log); required != nil && text != "" {
		text += ", and " + required[1] + " are required"
	}
	return text
}

func lastMatch(pattern *regexp.Regexp, log []byte) []string {
	if all := pattern.FindAllStringSubmatch(string(log), -1); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

func number(digits string) float64 {
	value, _ := strconv.ParseFloat(digits, 64) // The patterns admit only digits.
	return value
}
