package cli

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/metrics"
	"github.com/ztpflow/ztpflow/worker"
)

var sourcePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// announceFlags say who is told of troubles and of commits. checkAnnounce adds the receivers.
type announceFlags struct {
	config announce.Config
	caFile string
}

func (a *announceFlags) add(f *pflag.FlagSet) {
	f.StringVar(&a.config.Source, "report-as", "ztpflow", "the `name` on notifications and commit statuses; give each hub its own")
	f.DurationVar(&a.config.Interval, "notify-interval", 30*time.Second, "least time between two notifications to $ZTPFLOW_NOTIFY_URL")
	f.StringVar(&a.caFile, "notify-ca-file", "", "`FILE` with more certificate authorities, for that URL")
}

func addCommitStatusFlags(f *pflag.FlagSet, r *worker.Repo) {
	f.StringVar(&r.CommitStatus, "commit-status", "", "set each commit's status on this `kind` of host: github, gitlab, gitea, off")
	f.StringVar(&r.CommitStatusAPI, "commit-status-api", "", "the repository's `URL` in that host's API (default: derived from --repo)")
}

func (s *serveFlags) checkAnnounce() (err error) {
	a := &s.announce
	if !sourcePattern.MatchString(a.config.Source) {
		return usageErrorf("--report-as %.70q: use up to 63 letters, digits, dots and hyphens", a.config.Source)
	}
	if a.config.Interval < time.Second {
		return usageErrorf("--notify-interval %s: give a second or more, such as 30s", a.config.Interval)
	}
	if err := checkFile("--notify-ca-file", a.caFile); err != nil {
		return err
	}
	if address := secretFrom("ZTPFLOW_NOTIFY_URL"); address != "" {
		if a.config.Webhook, err = announce.NewWebhook(address, secretFrom("ZTPFLOW_NOTIFY_SECRET"), a.caFile); err != nil {
			return usageErrorf("ZTPFLOW_NOTIFY_URL: %w", err)
		}
	}
	// An API tells only of outages, since one may be that there is no worker.
	if !s.parts.worker {
		return nil
	}
	a.config.Hosts = map[string]*announce.GitHost{}
	for _, repo := range s.repos {
		if err := s.addGitHost(repo); err != nil {
			return err
		}
	}
	return nil
}

func (s *serveFlags) addGitHost(repo worker.Repo) error {
	kind := strings.ToLower(repo.CommitStatus)
	if kind == "" && repo.CommitStatusAPI != "" {
		return usageErrorf("--commit-status-api needs --commit-status, for repository %s", repo.Name)
	}
	if kind == "" || kind == "off" {
		return nil
	}
	// As with Git's tokens, one for all would reach hosts that it was not meant for.
	variable := variableOf("commit-status-token")
	if s.repo.URL == "" {
		variable = variableOf("commit-status-token-" + repo.Name)
	}
	host, err := announce.NewGitHost(announce.GitHostOptions{
		Kind: kind, RepoURL: repo.URL, API: repo.CommitStatusAPI, Token: secretFrom(variable), GitToken: repo.Token, CAFile: repo.CAFile,
	})
	if err == nil {
		s.announce.config.Hosts[repo.Name] = host
		return nil
	}
	fix := ""
	if errors.Is(err, announce.ErrNoAPI) {
		fix = "; give --commit-status-api"
	} else if errors.Is(err, announce.ErrNoToken) {
		fix = "; set " + variable
	}
	return usageErrorf("--commit-status, for repository %s: %w%s", repo.Name, err, fix)
}

func (p *process) startMetrics(context.Context) error {
	p.metrics = metrics.New()
	p.health.mux.Handle("GET /metrics", p.metrics.Handler())
	return nil
}

func (p *process) measureFleet(ctx context.Context) error {
	p.metrics.MeasureFleet(ctx, p.fleet, p.flags.repoNames(), p.log)
	p.metrics.MeasureOutages(ctx, p.fleet.Outages, p.flags.repoNames())
	return nil
}

func (p *process) announceConfig() announce.Config {
	config := p.flags.announce.config
	config.Temporal, config.Deliveries, config.Log = p.temporal, p.metrics.Deliveries, p.log
	return config
}
