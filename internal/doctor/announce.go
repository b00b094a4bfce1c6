package doctor

import (
	"context"
	"fmt"
)

const (
	checkStatuses = "statuses"
	checkNotify   = "notify"
)

// examineAnnouncing posts nothing, so it cannot show that a token may write, or that a receiver takes the format.
func examineAnnouncing(ctx context.Context, s Settings) (findings []Finding) {
	if s.Observes {
		return nil
	}
	for _, repo := range s.Repos {
		if repo.Host == nil {
			continue
		}
		if _, err := repo.Host.DefaultBranch(ctx); err != nil {
			const fix = "check --commit-status-api and the token"
			findings = append(findings, failure(checkStatuses, fmt.Errorf("%s: %w", repo.Name, err), fix))
		} else {
			findings = append(findings, passed(checkStatuses, "%s: the Git host's API shows the repository to the token", repo.Name))
		}
	}
	if s.Notify.URL != "" {
		findings = append(findings, passed(checkNotify, "notifications have the format %s", s.Notify.ChosenFormat()))
	}
	return findings
}
