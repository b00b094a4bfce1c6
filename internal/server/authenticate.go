package server

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth/tokens"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

type authenticator = func(ctx context.Context, token string) (contract.Caller, error)

// authenticator returns nil for a server with no authentication.
func (s *Settings) authenticator(log *zap.Logger) (authenticator, error) {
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
		kubeconfig, err := kube.FollowKubeconfig(func() (*rest.Config, error) { return HubConfig(s.kubeconfig) })
		if err != nil {
			return nil, err
		}
		reviews, err := tokens.NewHub(kubeconfig.Config(), s.access.audience)
		if err != nil {
			return nil, fmt.Errorf("--hub-tokens: %w", err)
		}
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
