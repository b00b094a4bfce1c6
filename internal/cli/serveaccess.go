package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/auth/tokens"
)

// accessFlags say who may use a server, and how.
type accessFlags struct {
	tokenFile, audience       string
	hubTokens                 bool
	certFile, keyFile         string
	requireApproval           bool
	anyLocalUser              bool
	allowPlain, allowPlainGit bool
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
	f.BoolVar(&a.allowPlain, allowPlainFlag, false, "take tokens with no TLS beyond loopback, as behind a proxy that has TLS")
	f.BoolVar(&a.allowPlainGit, allowPlainGitFlag, false, "send credentials to a Git host over plain http beyond loopback")
}

func (a *accessFlags) authenticates() bool { return a.tokenFile != "" || a.hubTokens }

func (s *serveFlags) checkAccess() error {
	if s.parts.api {
		if err := s.access.checkAPI(s.listen); err != nil {
			return err
		}
	}
	if s.parts.worker && !s.access.allowPlainGit {
		for _, repo := range s.repos {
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
		return usageErrorf("--listen %s: with no authentication the API listens on loopback only, such as 127.0.0.1:8080; %s, or for a Git host add --webhook-listen", listen, remedy)
	case !a.authenticates() && a.requireApproval:
		return usageErrorf("--require-approval: the API approves only for callers whom it knows; %s", remedy)
	case a.audience != "" && !a.hubTokens:
		return usageErrorf("--hub-token-audience needs --hub-tokens")
	case (a.certFile == "") != (a.keyFile == ""):
		return usageErrorf("--tls-cert and --tls-key go together; give both")
	case a.certFile == "" && !auth.Loopback(listen) && !a.allowPlain:
		return usageErrorf("--listen %s: tokens would travel in the clear; give --tls-cert and --tls-key or, behind a proxy that has TLS, --%s",
			listen, allowPlainFlag)
	}
	return cmp.Or(checkFile("--token-file", a.tokenFile), checkFile("--tls-cert", a.certFile), checkFile("--tls-key", a.keyFile))
}

type authenticator = func(ctx context.Context, token string) (contract.Caller, error)

// authenticator returns nil for a server with no authentication.
func (s *serveFlags) authenticator(log *zap.Logger) (authenticator, error) {
	var sources []authenticator
	if s.access.tokenFile != "" {
		file, err := tokens.OpenFile(s.access.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		sources = append(sources, file.Authenticate)
	}
	if s.access.hubTokens {
		config, err := followedHubConfig(s.kubeconfig)
		if err != nil {
			return nil, err
		}
		hub, err := tokens.NewHub(config, s.access.audience)
		if err != nil {
			return nil, fmt.Errorf("--hub-tokens: %w", err)
		}
		sources = append(sources, hub.Authenticate)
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
