package server

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
	"github.com/ztpflow/ztpflow/worker"
)

const nameRule = "use up to 63 lower-case letters, digits and inner hyphens"

// The name of a repository or a hub becomes part of workflow ids, a folder's name and a label's value.
var namePattern = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// addRepoFlags adds the settings of one repository. Each is also a key of an entry of repos.
func addRepoFlags(f *pflag.FlagSet, r *worker.Repo) {
	f.StringVar(&r.URL, "repo", "", "`URL` of the Git repository: https, ssh or a local path")
	f.StringVar(&r.Name, "name", "default", "the repository's name in ztpflow")
	f.StringVar(&r.Branch, "branch", "", "branch to follow (default: the remote's own)")
	f.StringArrayVar(&r.Paths, "path", nil, "`folder` to read, or a glob of folders; repeat it for more (default: the top folder)")
	f.DurationVar(&r.Poll, "poll", worker.DefaultPoll, "time between fetches when no webhook arrives")
	f.StringVar(&r.Username, "git-username", "", "user name that goes with $ZTPFLOW_GIT_TOKEN")
	f.StringVar(&r.TokenFile, "git-secret-file", "", "`FILE` with that token, read at each use, in place of the variable")
	f.StringVar(&r.CAFile, "git-ca-file", "", "`FILE` with more certificate authorities, for https")
	f.StringVar(&r.SSHKeyFile, "git-ssh-key", "", "`FILE` with the private key, for ssh")
	f.StringVar(&r.KnownHostsFile, "git-known-hosts", "", "`FILE` with the host keys, for ssh")
	f.StringVar(&r.SignersFile, "git-signers", "", "`FILE` of OpenPGP and SSH public keys; only commits that they signed are synced")
	f.StringVar(&r.CommitStatus, "commit-status", "", "set each commit's status on this `kind` of host: github, gitlab, gitea, off")
	f.StringVar(&r.CommitStatusAPI, "commit-status-api", "", "the repository's `URL` in that host's API (default: derived from --repo)")
	f.StringVar(&r.CommitStatusTokenFile, "commit-status-secret-file", "", "`FILE` with that API's token, read at each use")
}

// chooseRepos takes the configuration file's list, or else the one repository of the flags.
func (s *Settings) chooseRepos(from origins, listed []yamldoc.Field) error {
	if len(listed) == 0 {
		s.repo.Token = secretFrom("ZTPFLOW_GIT_TOKEN")
		s.worker.Repos = []worker.Repo{s.repo}
		for _, hub := range s.hubs {
			if hub.reads[s.repo.Name] = hub.path; hub.name == "" {
				hub.reads[s.repo.Name] = s.repo.Paths
			}
		}
		return from.explain(s.checkRepo(s.repo))
	}
	for _, flag := range []string{"repo", "name"} {
		if s.set.Changed(flag) {
			return from.explain(badValue("--"+flag, "cannot go with the repos of %s; make it an entry of that list", s.config))
		}
	}
	// One token for all would reach hosts that it was not meant for.
	for _, flag := range []string{"git-secret-file", "commit-status-secret-file"} {
		if s.set.Changed(flag) {
			return from.explain(badValue("--"+flag, "cannot go with the repos of %s; put it in each entry that it is for", s.config))
		}
	}
	for _, entry := range listed {
		repo, err := s.readRepo(maps.Clone(from), entry)
		if err != nil {
			return err
		}
		s.worker.Repos = append(s.worker.Repos, repo)
	}
	return nil
}

// readRepo reads an entry of repos. What the entry leaves out is taken from the flags.
func (s *Settings) readRepo(from origins, entry yamldoc.Field) (worker.Repo, error) {
	var (
		repo   worker.Repo
		report yamldoc.Report
	)
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	addRepoFlags(set, &repo)
	readers := set.StringArray("hub", nil, "")
	repo = s.repo
	from.readKeys(set, entry, &report)
	complete := !report.Failed() && report.Require(entry.Get("repo")) && report.Require(entry.Get("name"))
	if complete && slices.Contains(s.repoNames(), repo.Name) {
		report.Error(entry.Get("name").Place, yamldoc.Quote(repo.Name)+" is used twice", "give each repository a name of its own")
	}
	if complete {
		s.assignRepo(repo, *readers, entry, &report)
	}
	if report.Failed() {
		return repo, configError(report.Problems())
	}
	// One token for all would reach hosts that it was not meant for.
	repo.Token = secretFrom(variableOf("git-token-" + repo.Name))
	return repo, from.explain(s.checkRepo(repo))
}

// assignRepo gives an entry of repos to the hubs that it names. With one hub it need name none.
func (s *Settings) assignRepo(repo worker.Repo, readers []string, entry yamldoc.Field, report *yamldoc.Report) {
	names := s.hubNames()
	if len(readers) == 0 && len(names) == 1 {
		readers = names
	}
	if len(readers) == 0 {
		report.Error(entry.Place, "this names no hub", "add `hub` with one of "+strings.Join(names, ", ")+", or a list of them")
	}
	for _, name := range readers {
		if i := slices.Index(names, name); i >= 0 {
			s.hubs[i].reads[repo.Name] = repo.Paths
		} else {
			report.Error(entry.Get("hub").Place, "there is no hub "+yamldoc.Quote(name),
				yamldoc.Suggest(name, names, "list it under `hubs`"))
		}
	}
}

func (s *Settings) checkRepo(r worker.Repo) error {
	switch {
	case !namePattern.MatchString(r.Name):
		return badValue("--name", "%q: %s", r.Name, nameRule)
	case !slices.ContainsFunc(s.hubs, func(h hubSettings) bool { _, reads := h.reads[r.Name]; return reads && s.serves(h) }):
		return nil
	case r.URL == "":
		return badValue("--repo", "is missing; give the URL or the path of the Git repository to follow")
	}
	return cmp.Or(
		checkPositive("--poll", r.Poll),
		checkTokenFile("--git-secret-file", r.TokenFile),
		checkTokenFile("--commit-status-secret-file", r.CommitStatusTokenFile),
		checkFile("--git-ca-file", r.CAFile),
		checkFile("--git-ssh-key", r.SSHKeyFile),
		checkFile("--git-known-hosts", r.KnownHostsFile),
		checkFile("--git-signers", r.SignersFile),
	)
}

// checkTokenFile passes an empty path.
func checkTokenFile(flag, path string) error {
	if path == "" {
		return nil
	}
	if _, err := auth.ReadToken(path); err != nil {
		return badFile(flag, "%w", err)
	}
	return nil
}

func (s *Settings) repoNames() (names []string) {
	for _, repo := range s.worker.Repos {
		names = append(names, repo.Name)
	}
	return names
}
