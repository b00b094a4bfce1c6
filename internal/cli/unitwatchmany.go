package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
)

func (k unitKind) awaitSeveral(ctx context.Context, api *apiclient.Client, names []string, timeout *timeLimit, d *display) error {
	units, err := k.watchSeveral(ctx, api, names, timeout, d, func(s contract.Summary) bool {
		return settled(contract.Status{Summary: s})
	})
	failed := namesWhere(units, func(s contract.Status) bool { return s.Phase == contract.Failed })
	if err == nil && len(failed) > 0 {
		return fmt.Errorf("%d of %s failed: %s", len(failed), countOf(len(names), k.noun), someOf(failed, len(failed)))
	}
	return err
}

func namesWhere(units []contract.Status, holds func(contract.Status) bool) (names []string) {
	for _, unit := range units {
		if holds(unit) {
			names = append(names, unit.Name)
		}
	}
	return names
}

// watchSeveral shows each change until all the units are done. It reads one list for all, and asks the units themselves only
// at the end, since a list can be behind.
func (k unitKind) watchSeveral(
	ctx context.Context, api *apiclient.Client, names []string, timeout *timeLimit, d *display, done func(contract.Summary) bool,
) ([]contract.Status, error) {
	pending := func(units []contract.Status) []string {
		return namesWhere(units, func(s contract.Status) bool { return s.Busy || !done(s.Summary) })
	}
	var rest time.Duration
	w := watch[[]contract.Status]{
		display: d, timeout: timeout, show: d.showSeveral,
		read: func(ctx context.Context) ([]contract.Status, error) {
			// A large fleet's list takes a fifth of the server's time at most.
			select {
			case <-ctx.Done():
			case <-time.After(rest):
			}
			began := time.Now()
			units, err := k.listNamed(ctx, api, names)
			if rest = 4 * time.Since(began); err == nil && len(pending(units)) == 0 {
				return k.getEach(ctx, api, names)
			}
			return units, err
		},
		overdue: func(last []contract.Status) error {
			left := pending(last)
			return fmt.Errorf("after %s these are not done, and go on: %s", timeout, someOf(left, len(left)))
		},
	}
	first, err := w.read(ctx)
	if err != nil {
		return nil, err
	}
	return w.until(ctx, first, func(units []contract.Status) bool { return len(pending(units)) == 0 })
}

// listNamed asks for a unit that the list lacks, and so fails for one that does not exist.
func (k unitKind) listNamed(ctx context.Context, api *apiclient.Client, names []string) ([]contract.Status, error) {
	all, err := apiclient.Get[[]contract.Summary](ctx, api, k.route)
	listed := map[string]contract.Summary{}
	for _, unit := range all {
		listed[unit.Name] = unit
	}
	units := make([]contract.Status, len(names))
	for i := 0; err == nil && i < len(names); i++ {
		if units[i].Summary = listed[names[i]]; units[i].Name == "" {
			units[i], err = apiclient.Get[contract.Status](ctx, api, k.path(names[i]))
		}
	}
	return units, err
}

func (k unitKind) getEach(ctx context.Context, api *apiclient.Client, names []string) ([]contract.Status, error) {
	failures := make([]error, len(names))
	units := eachName(names, io.Discard, func(name string) (status contract.Status, _ string) {
		status, failures[slices.Index(names, name)] = apiclient.Get[contract.Status](ctx, api, k.path(name))
		return status, ""
	})
	return units, errors.Join(failures...)
}

// showSeveral prints a line, or a summary in JSON, for each unit that has changed.
func (d *display) showSeveral(last, units []contract.Status) (err error) {
	for i := 0; err == nil && i < len(units); i++ {
		line := d.unitLine(contract.Status{Summary: units[i].Summary})
		switch {
		case last != nil && line == d.unitLine(contract.Status{Summary: last[i].Summary}):
		case d.json:
			err = term.JSONLine(d.out, units[i].Summary)
		default:
			_, err = fmt.Fprintf(d.out, "%s  %s  %s\n", time.Now().Format(time.TimeOnly), term.Clean(units[i].Name), line)
		}
	}
	return err
}
