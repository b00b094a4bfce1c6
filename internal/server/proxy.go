package server

import (
	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/worker"
)

func addProxyFlags(f *pflag.FlagSet, proxy *worker.ClusterProxy) {
	f.StringVar(&proxy.URL, "cluster-proxy", "", "reach the clusters through ACM's cluster-proxy at this `URL`, with no admin kubeconfig")
	f.StringVar(&proxy.CAFile, "cluster-proxy-ca-file", "", "`FILE` with the authority of its certificate (default the system's)")
}

func (s *Settings) checkProxy() error {
	proxy := s.worker.ClusterProxy
	if proxy.URL == "" && proxy.CAFile != "" {
		return badValue("--cluster-proxy-ca-file", "has no use without --cluster-proxy; give that too")
	}
	if proxy.URL == "" || !s.parts.Worker {
		return nil
	}
	if err := proxy.CheckURL(); err != nil {
		return badValue("--cluster-proxy", "cannot be used; %v", err)
	}
	if _, err := proxy.Authorities(); err != nil {
		return badFile("--cluster-proxy-ca-file", "%w; give a file of PEM certificates", err)
	}
	return nil
}
