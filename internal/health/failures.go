package health

import (
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
)

// Failures turns the results of probes into outages, and logs each as it begins and ends.
type Failures struct {
	log *zap.Logger

	mu      sync.Mutex
	failing map[string]failure
}

type failure struct {
	contract.Outage
	// lasting is true once the failure counts as an outage.
	lasting bool
}

// NewFailures begins with none.
func NewFailures(log *zap.Logger) *Failures {
	return &Failures{log: log, failing: map[string]failure{}}
}

// Fail takes a probe that began at outage.Since, and failed. That is an outage once the probe has
// failed for the grace. It returns the outage with the time of the first failure.
func (f *Failures) Fail(probe string, outage contract.Outage, grace time.Duration) contract.Outage {
	f.mu.Lock()
	defer f.mu.Unlock()
	last, failed := f.failing[probe]
	outage.Message, outage.Since = contract.Clip(outage.Message), outage.Since.UTC().Truncate(time.Millisecond)
	if failed {
		outage.Since = last.Since
	}
	lasting := last.lasting || time.Since(outage.Since) >= grace
	if lasting && !last.lasting {
		f.log.Error("outage", zap.String("part", outage.Key()), zap.Time("since", outage.Since), zap.String("cause", outage.Message))
	}
	f.failing[probe] = failure{outage, lasting}
	return outage
}

// Pass takes a probe that succeeded.
func (f *Failures) Pass(probe string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.failing[probe]
	if last.lasting {
		f.log.Info("the outage is over", zap.String("part", last.Key()), zap.Time("since", last.Since))
	}
	delete(f.failing, probe)
}

// Outages returns one for each key, sorted.
func (f *Failures) Outages() []contract.Outage {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found []contract.Outage
	for _, failure := range f.failing {
		if failure.lasting {
			found = append(found, failure.Outage)
		}
	}
	return earliestOfEach(found)
}
