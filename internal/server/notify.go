package server

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/worker"
)

var sourcePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func addNotifyFlags(f *pflag.FlagSet, n *worker.Notify) {
	f.StringVar(&n.Source, "report-as", announce.DefaultSource, "the `name` on notifications and commit statuses; give each hub its own")
	f.DurationVar(&n.Interval, "notify-interval", announce.DefaultInterval, "least time between two notifications to $ZTPFLOW_NOTIFY_URL")
	f.StringVar(&n.Format, "notify-format", "", "their `format`: "+strings.Join(announce.Formats, ", ")+" (default: by the URL)")
	f.StringVar(&n.CAFile, "notify-ca-file", "", "`FILE` with more certificate authorities, for that URL")
}

func (s *Settings) checkNotify() error {
	n := &s.worker.Notify
	if !sourcePattern.MatchString(n.Source) {
		return badValue("--report-as", "%.70q: use up to 63 letters, digits, dots and hyphens", n.Source)
	}
	if n.Interval < time.Second {
		return badValue("--notify-interval", "%s: give a second or more, such as 30s", n.Interval)
	}
	if n.Format = strings.ToLower(n.Format); n.Format != "" && !slices.Contains(announce.Formats, n.Format) {
		return badValue("--notify-format", "%.40q: use one of %s", n.Format, strings.Join(announce.Formats, ", "))
	}
	if err := checkFile("--notify-ca-file", n.CAFile); err != nil {
		return err
	}
	n.URL, n.Secret = secretFrom("ZTPFLOW_NOTIFY_URL"), secretFrom("ZTPFLOW_NOTIFY_SECRET")
	if err := n.Check(); err != nil {
		return usage.Errorf("ZTPFLOW_NOTIFY_URL: %w", err)
	}
	if inTheClear(n.URL) && !s.access.allowPlainNotify {
		return usage.Errorf("ZTPFLOW_NOTIFY_URL: any token in it would travel in the clear; use https, or give --notify-allow-plain-http")
	}
	// An API tells only of outages, since one may be that there is no worker.
	if !s.parts.Worker {
		return nil
	}
	for i := range s.worker.Repos {
		if err := s.checkCommitStatus(&s.worker.Repos[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) checkCommitStatus(repo *worker.Repo) error {
	if repo.CommitStatus == "" && repo.CommitStatusAPI != "" {
		return badValue("--commit-status-api", "needs --commit-status, for repository %s", repo.Name)
	}
	// As with Git's tokens, one for all would reach hosts that it was not meant for.
	variable := variableOf("commit-status-token")
	if s.repo.URL == "" {
		variable = variableOf("commit-status-token-" + repo.Name)
	}
	repo.CommitStatusToken = secretFrom(variable)
	switch _, err := repo.GitHost(); {
	case errors.Is(err, announce.ErrNoAPI):
		return badValue("--commit-status", "for repository %s: %w; give --commit-status-api", repo.Name, err)
	case errors.Is(err, announce.ErrNoToken):
		return badValue("--commit-status", "for repository %s: %w; set %s, or give --commit-status-secret-file", repo.Name, err, variable)
	case err != nil:
		return badValue("--commit-status", "for repository %s: %w", repo.Name, err)
	}
	return nil
}
