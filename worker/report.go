package worker

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// temporalTimeout bounds a probe's calls to Temporal.
const temporalTimeout = 10 * time.Second

func (w *Worker) report() wire.WorkerReport {
	return wire.WorkerReport{
		Worker: w.name, At: time.Now().UTC(), Outages: w.probes.Outages(),
		Idle: w.session.Load() == nil, Refused: w.binding.refusal(),
	}
}

// keepReporting posts a change at once, and otherwise only shows that the worker is there.
func (w *Worker) keepReporting(ctx context.Context) {
	var last wire.WorkerReport
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		report := w.report()
		same := report
		same.At = last.At
		if report.At.Sub(last.At) >= health.ReportInterval || !reflect.DeepEqual(same, last) {
			w.post(ctx, report)
			last = report
		}
	}, 250*time.Millisecond)
}

// post is also the probe of Temporal's database, since a report is a write to it.
func (w *Worker) post(ctx context.Context, report wire.WorkerReport) {
	posting, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	// That this worker could not write is over once anybody reads it.
	report.Outages = slices.DeleteFunc(slices.Clone(report.Outages), func(o contract.Outage) bool { return o.Halts })
	err := health.Post(posting, w.temporal, w.config.Temporal.Namespace, report)
	switch {
	case err == nil:
		w.probes.Pass(probeReport)
	case ctx.Err() != nil:
	case w.config.EmbeddedTemporal:
		w.probes.Fail(probeReport, contract.Outage{Part: contract.PartDisk, Since: report.At, Halts: true, Message: fmt.Sprintf(
			"the database in %s cannot write (%v), so nothing advances; see whether its disk is full",
			w.config.DataDir, err)}, health.Silence)
	default:
		w.probes.Fail(probeReport, contract.Outage{Part: contract.PartTemporal, Since: report.At, Halts: true, Message: fmt.Sprintf(
			"Temporal does not answer or cannot write (%v), so nothing advances; check it and its database", err)}, health.Silence)
	}
}
