package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/auth/tokens"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/internal/web"
	"github.com/ztpflow/ztpflow/starter"
	"github.com/ztpflow/ztpflow/worker"
)

const (
	approvalKeyVariable = "ZTPFLOW_APPROVAL_KEY"
	requireApprovalFlag = "require-approval"
)

// accessFlags say who may use a server, and how.
type accessFlags struct {
	tokenFile, audience       string
	hubTokens                 bool
	certFile, keyFile         string
	requireApproval           bool
	anyLocalUser              bool
	allowPlain, allowPlainGit bool
	allowPlainNotify          bool
	// approvalKeys come from the environment.
	approvalKeys auth.Keys
}

func (a *accessFlags) add(f *pflag.FlagSet) {
	f.StringVar(&a.tokenFile, "token-file", "", "`FILE` of the API's tokens, one 'NAME ROLE TOKEN' a line")
	f.BoolVar(&a.hubTokens, "hub-tokens", false, "accept the hub's tokens, with the roles that its RBAC gives")
	f.StringVar(&a.audience, "hub-token-audience", "", "accept only the hub's tokens for this `audience`")
	f.StringVar(&a.certFile, "tls-cert", "", "PEM `FILE` with the certificate of the API and the webhook")
	f.StringVar(&a.keyFile, "tls-key", "", "PEM `FILE` with its private key")
	f.BoolVar(&a.requireApproval, requireApprovalFlag, false,
		"take a destructive command only with an approval from the API (default: on with authentication)")
	f.BoolVar(&a.anyLocalUser, "allow-any-local-user", false, "open what has no authentication to every user of this machine")
	f.BoolVar(&a.allowPlain, "allow-plain-http", false, "take tokens with no TLS beyond loopback, as behind a proxy that has TLS")
	f.BoolVar(&a.allowPlainGit, "git-allow-plain-http", false, "send credentials to a Git host over plain http beyond loopback")
	f.BoolVar(&a.allowPlainNotify, "notify-allow-plain-http", false, "the same for $ZTPFLOW_NOTIFY_URL, which is often a token itself")
}

func (a *accessFlags) authenticates() bool { return a.tokenFile != "" || a.hubTokens }

func (s *Settings) checkAccess() error {
	if s.parts.API {
		if err := s.access.checkAPI(s.listen); err != nil {
			return err
		}
	}
	if s.parts.Worker && !s.access.allowPlainGit {
		for _, repo := range s.worker.Repos {
			if err := checkPlainGit(repo); err != nil {
				return err
			}
		}
	}
	return s.chooseApprovals()
}

func (a *accessFlags) checkAPI(listen string) error {
	const remedy = "give --token-file or --hub-tokens"
	switch {
	case !a.authenticates() && !auth.Loopback(listen):
		return badValue("--listen", "%s: with no authentication the API listens on loopback only, such as 127.0.0.1:8080; "+
			"%s, or for a Git host add --webhook-listen", listen, remedy)
	case !a.authenticates() && a.requireApproval:
		return badValue("--require-approval", "needs authentication: the API approves only for callers whom it knows; %s", remedy)
	case a.audience != "" && !a.hubTokens:
		return badValue("--hub-token-audience", "needs --hub-tokens")
	case (a.certFile == "") != (a.keyFile == ""):
		return badValue("--tls-cert", "and --tls-key go together; give both")
	case a.certFile == "" && !auth.Loopback(listen) && !a.allowPlain:
		return badValue("--listen", "%s: tokens would travel in the clear; "+
			"give --tls-cert and --tls-key or, behind a proxy that has TLS, --allow-plain-http", listen)
	}
	return cmp.Or(checkFile("--token-file", a.tokenFile), checkFile("--tls-cert", a.certFile), checkFile("--tls-key", a.keyFile))
}

// inTheClear reports whether what is sent to a URL can be read on the network.
func inTheClear(address string) bool {
	u, err := url.Parse(git.Redact(address))
	return strings.HasPrefix(strings.ToLower(address), "http://") && (err != nil || !auth.Loopback(u.Host))
}

// checkPlainGit keeps a repository's credentials off the network.
func checkPlainGit(r worker.Repo) error {
	const remedy = "use https, or give --git-allow-plain-http"
	shown := git.Redact(r.URL)
	if inTheClear(r.URL) && (r.Token != "" || r.TokenFile != "" || shown != r.URL) {
		return badValue("--repo", "%s: its credentials would travel in the clear; %s", shown, remedy)
	}
	api := cmp.Or(r.CommitStatusAPI, r.URL)
	if r.CommitStatus != "" && !strings.EqualFold(r.CommitStatus, "off") && inTheClear(api) {
		return badValue("--commit-status", "for repository %s: its token would travel to %s in the clear; %s",
			r.Name, git.Redact(api), remedy)
	}
	return nil
}

// chooseApprovals fills in the default of --require-approval, and the keys.
func (s *Settings) chooseApprovals() error {
	a := &s.access
	a.approvalKeys = strings.Fields(os.Getenv(approvalKeyVariable))
	if !s.set.Changed(requireApprovalFlag) && !s.observe {
		// A worker has a key only to check what an API with authentication approves.
		a.requireApproval = a.authenticates() || !s.parts.API && len(a.approvalKeys) > 0
	}
	switch {
	case len(a.approvalKeys) > 0:
	case !s.temporal.outside():
		// The API and the worker are this process, and an approval need not outlive it.
		a.approvalKeys = auth.Keys{rand.Text() + rand.Text()}
	case a.requireApproval:
		return usage.Errorf("a fleet with authentication takes a destructive command only with an approval, and that needs %s; "+
			"make one with 'openssl rand -hex 32' and give it to the API and every worker, or give them all --%s=false",
			approvalKeyVariable, requireApprovalFlag)
	}
	if err := a.approvalKeys.Check(); err != nil {
		return usage.Errorf("%s: %w", approvalKeyVariable, err)
	}
	return nil
}

type authenticator = func(ctx context.Context, token string) (contract.Caller, error)

// authenticator returns nil for a server with no authentication.
func (s *Settings) authenticator(log *zap.Logger, units web.Units) (authenticator, error) {
	var sources []authenticator
	if s.access.tokenFile != "" {
		file, err := tokens.OpenFile(s.access.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		sources = append(sources, file.Authenticate)
	}
	if s.access.hubTokens {
		// A changed kubeconfig then needs no restart.
		kubeconfig, err := kube.FollowKubeconfig(func() (*rest.Config, error) { return HubConfig(s.tokensKubeconfig()) })
		if err != nil {
			return nil, err
		}
		reviews, err := tokens.NewHub(kubeconfig.Config(), s.access.audience, log)
		if err != nil {
			return nil, fmt.Errorf("--hub-tokens: %w", err)
		}
		reviews.ClusterSets = clusterSetsOf(units)
		sources = append(sources, reviews.Authenticate)
	}
	if len(sources) == 0 {
		return nil, nil
	}
	if len(s.access.approvalKeys) == 0 {
		log.Warn("workflows will mark every caller's name as self-declared, and a browser's session holds only in this process; " +
			"give every API process and worker the same " + approvalKeyVariable)
	}
	return firstToKnow(sources), nil
}

// firstToKnow keeps the failure of one source from locking out the users of another.
func firstToKnow(sources []authenticator) authenticator {
	return func(ctx context.Context, token string) (_ contract.Caller, failure error) {
		for _, source := range sources {
			caller, err := source(ctx, token)
			if err == nil && caller.Name != "" {
				return caller, nil
			}
			failure = cmp.Or(failure, err)
		}
		return contract.Caller{}, failure
	}
}

// clusterSetsOf goes by the sites' labels, so that it knows the sets of every hub and needs no right on any.
func clusterSetsOf(units web.Units) func(context.Context) ([]string, error) {
	policy := cached.Policy{Fresh: 5 * time.Second, Retry: time.Second, Rest: 19, Timeout: time.Minute, Wait: time.Second}
	read := cached.ShareOne(policy, func(ctx context.Context) (sets []string, err error) {
		sites, err := units.List(ctx, starter.Filter{Kind: contract.KindSite, Selector: tokens.LabelClusterSet})
		for _, site := range sites {
			sets = append(sets, site.Labels[tokens.LabelClusterSet])
		}
		slices.Sort(sets)
		return slices.DeleteFunc(slices.Compact(sets), func(set string) bool { return set == "" }), err
	})
	return func(ctx context.Context) ([]string, error) {
		sets := read(ctx)
		if !sets.Known() {
			return nil, fmt.Errorf("cannot list the cluster sets: %w", sets.Err)
		}
		return sets.Value, nil
	}
}
