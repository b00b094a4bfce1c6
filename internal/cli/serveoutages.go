package cli

import (
	"context"

	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/starter"
)

// connectFleet makes the client that the API, the pages and the metrics share.
func (p *process) connectFleet(context.Context) error {
	p.fleet = starter.NewClient(p.temporal).WithOutages(health.NewReader(p.temporal, p.ownReport).Outages)
	return nil
}

func (p *process) ownReport() (health.Report, bool) {
	if running := p.worker.Load(); running != nil {
		return running.Report(), true
	}
	return health.Report{}, false
}

// announceOutages comes after the worker's start, which would otherwise be told as a fleet with no worker.
func (p *process) announceOutages(context.Context) error {
	p.onStop(announce.StartOutages(p.announceConfig(), p.fleet.Outages, health.Announced{Temporal: p.temporal}))
	return nil
}
