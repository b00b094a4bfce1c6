package cli

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/worker"
)

const (
	allowPlainFlag    = "allow-plain-http"
	allowPlainGitFlag = "git-allow-plain-http"
)

// inTheClear reports whether what is sent to a URL can be read on the network.
func inTheClear(address string) bool {
	u, err := url.Parse(git.Redact(address))
	return strings.HasPrefix(strings.ToLower(address), "http://") && (err != nil || !auth.Loopback(u.Host))
}

// checkPlainServer keeps a client's token off the network, unless the flag or its variable allows that.
func checkPlainServer(server *url.URL, flagged bool) error {
	if allowed, _ := strconv.ParseBool(secretFrom(variableOf(allowPlainFlag))); allowed || flagged || !inTheClear(server.String()) {
		return nil
	}
	return usageErrorf("ZTPFLOW_TOKEN would travel to %s in the clear; use https, or give --%s", server.Redacted(), allowPlainFlag)
}

// checkPlainGit keeps a repository's credentials off the network.
func checkPlainGit(r worker.Repo) error {
	const remedy = "use https, or give --" + allowPlainGitFlag
	shown := git.Redact(r.URL)
	if inTheClear(r.URL) && (r.Token != "" || shown != r.URL) {
		return usageErrorf("--repo %s: its credentials would travel in the clear; %s", shown, remedy)
	}
	api := cmp.Or(r.CommitStatusAPI, r.URL)
	if r.CommitStatus != "" && !strings.EqualFold(r.CommitStatus, "off") && inTheClear(api) {
		return usageErrorf("--commit-status, for repository %s: its token would travel to %s in the clear; %s", r.Name, git.Redact(api), remedy)
	}
	return nil
}
