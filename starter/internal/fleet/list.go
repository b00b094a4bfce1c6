package fleet

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// List returns the matching units, sorted by name. It reads Temporal's visibility store and asks
// no workflow, so it can be a moment behind Get.
func (c *Client) List(ctx context.Context, filter Filter) ([]contract.Summary, error) {
	query, keep, err := c.compile(ctx, filter)
	if err != nil {
		return nil, err
	}
	var units summaries
	if err := visibility.List(ctx, c.temporal, query, units.add); err != nil {
		return nil, err
	}
	return keep.of(filter.joined(withOutages(units.sorted(), c.Outages(ctx)))), nil
}

// ListPage returns at most limit of the matching units, at a cost that does not grow with the
// fleet. from is empty, or the Next of an earlier page. Pages go from the newest workflow run to
// the oldest, and each is sorted by name. They have a set once for each hub.
// A selector, a state or a version thins a page out, so one may be empty and still have a Next.
func (c *Client) ListPage(ctx context.Context, filter Filter, limit int, from string) (contract.Page, error) {
	query, keep, err := c.compile(ctx, filter)
	if err != nil {
		return contract.Page{}, err
	}
	encoded, _, _ := strings.Cut(from, ".")
	token, err := base64.RawURLEncoding.DecodeString(encoded)
	switch {
	case limit < 1 || limit > visibility.PageSize:
		return contract.Page{}, Errorf(ErrInvalid, "the limit must be a number from 1 to %d", visibility.PageSize)
	case err != nil || from != pageName(token):
		return contract.Page{}, Errorf(ErrInvalid, "%.60q is not a page; give the one that the last page named as next", from)
	}
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: int32(limit), NextPageToken: token}
	listed, err := c.temporal.ListWorkflow(ctx, request)
	if err != nil {
		return contract.Page{}, err
	}
	var units summaries
	for _, run := range listed.GetExecutions() {
		err = cmp.Or(err, units.add(run))
	}
	return contract.Page{Units: keep.of(withOutages(units.sorted(), c.Outages(ctx))), Next: pageName(listed.GetNextPageToken())}, err
}

type summaries []contract.Summary

func (s *summaries) add(run visibility.Run) error {
	var unit contract.Summary
	published, err := statusInMemo(run, &unit)
	if published {
		*s = append(*s, unit)
	} else if id, notUnit := contract.ParseUnitID(run.GetExecution().GetWorkflowId()); notUnit == nil {
		// A unit has no memo until its first step has ended, which needs a worker and the hub.
		unit = contract.Summary{UnitID: id, Phase: contract.Pending, Since: run.GetStartTime().AsTime()}
		unit.Hub = contract.HubOfQueue(run.GetTaskQueue()).Name
		unit.Reason, unit.Message = contract.ReasonReadingLedger, "waiting to read its ledger on the hub"
		*s = append(*s, unit)
	}
	return err
}

// sorted keeps the first entry of each unit. Around a continue-as-new both runs can be listed, the newer first.
func (s summaries) sorted() []contract.Summary {
	slices.SortStableFunc(s, func(a, b contract.Summary) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind), cmp.Compare(placeOf(a), placeOf(b)))
	})
	same := func(a, b contract.Summary) bool { return a.UnitID == b.UnitID && placeOf(a) == placeOf(b) }
	return append([]contract.Summary{}, slices.CompactFunc(s, same)...)
}

// placeOf tells a set on one hub from the same on another. There is only one of each site.
func placeOf(unit contract.Summary) string {
	if unit.Kind == contract.KindSite {
		return ""
	}
	return unit.Hub
}

// withOutages adds the outages, which no workflow knows of.
func withOutages(units []contract.Summary, outages []contract.Outage) []contract.Summary {
	for i := range units {
		units[i].Outages = affecting(units[i].Repo, units[i].Hub, outages)
	}
	return units
}

// pageName adds a checksum, since Temporal takes a damaged token for a fault of its own.
func pageName(token []byte) string {
	if len(token) == 0 {
		return ""
	}
	return fmt.Sprintf("%s.%08x", base64.RawURLEncoding.EncodeToString(token), crc32.ChecksumIEEE(token))
}
