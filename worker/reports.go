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

// reports returns one for each hub.
func (w *Worker) reports() health.Board { return w.reportsAt(time.Now().UTC()) }

func (w *Worker) reportsAt(at time.Time) (reports health.Board) {
	for _, h := range w.hubs {
		reports = append(reports, wire.WorkerReport{
			Worker: w.name, Hub: h.id.Name, At: at, Outages: slices.Concat(w.probes.Outages(), h.probe.Outages()),
			Idle: h.session.Load() == nil, Refused: h.binding.refusal(),
		})
	}
	return reports
}

// keepReporting posts a change within a second, and otherwise only shows that the worker is there.
func (w *Worker) keepReporting(ctx context.Context) {
	var last health.Board
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if last == nil || time.Since(last[0].At) >= health.ReportInterval || !reflect.DeepEqual(w.reportsAt(last[0].At), last) {
			last = w.reports()
			w.post(ctx, last)
		}
	}, time.Second)
}

// post is also the probe of Temporal's database, since a report is a write to it.
func (w *Worker) post(ctx context.Context, reports health.Board) {
	posting, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	// That this worker could not write is over once anybody reads it.
	reports = slices.Clone(reports)
	for i, report := range reports {
		reports[i].Outages = slices.DeleteFunc(slices.Clone(report.Outages), contract.Outage.HaltsAll)
	}
	err := health.Post(posting, w.temporal, w.config.Temporal.Namespace, reports)
	switch {
	case err == nil:
		w.probes.Pass(probeReport)
	case ctx.Err() != nil:
	case w.config.EmbeddedTemporal:
		w.probes.Fail(probeReport, contract.Outage{Part: contract.PartDisk, Since: reports[0].At, Halts: true, Message: fmt.Sprintf(
			"the database in %s cannot write (%v), so nothing advances; see whether its disk is full",
			w.config.DataDir, err)}, health.Silence)
	default:
		w.probes.Fail(probeReport, contract.Outage{Part: contract.PartTemporal, Since: reports[0].At, Halts: true, Message: fmt.Sprintf(
			"Temporal does not answer or cannot write (%v), so nothing advances; check it and its database", err)}, health.Silence)
	}
}
