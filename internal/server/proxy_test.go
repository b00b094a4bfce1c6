package server

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABadClusterProxyIsRefusedAtTheStartAndNeverQuoted(t *testing.T) {
	const proxy = "cluster-proxy: https://proxy.example.com\n"
	for text, want := range map[string]string{
		"cluster-proxy: http://proxy.example.com":               "ztpflow.yaml:2: --cluster-proxy cannot be used; give a plain https",
		"cluster-proxy: https://kari:hunter2@proxy.example.com": "give a plain https",
		"cluster-proxy-ca-file: ca.crt":                         "has no use without --cluster-proxy",
		proxy + "cluster-proxy-ca-file: " + configFile(t, "a"):  "holds no certificate",
	} {
		_, err := settingsOf(t, wholeServer, "--config", configFile(t, "repo: fleet\n"+text))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
