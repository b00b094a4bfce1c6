package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/ztpflow/ztpflow/internal/auth"
)

var namespacePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,254}$`)

// temporalFlags say which Temporal to use.
type temporalFlags struct {
	address, namespace        string
	port, uiPort              int
	tls                       bool
	caFile, certFile, keyFile string
	serverName, apiKeyFile    string
	// uiURL is empty if Temporal's UI is off, or if nobody said where it is.
	uiURL string
	// options are for an outside server. check makes them.
	options client.Options
}

func (t *temporalFlags) add(f *pflag.FlagSet) {
	f.IntVar(&t.port, "temporal-port", 7233, "`port` of the embedded Temporal")
	f.IntVar(&t.uiPort, "ui-port", 8233, "`port` of the embedded Temporal's UI; 0 turns it off")
	f.StringVar(&t.address, "temporal-address", "", "`HOST:PORT` of a Temporal server to use instead of the embedded one")
	f.StringVar(&t.namespace, "temporal-namespace", "default", "Temporal namespace")
	f.StringVar(&t.uiURL, "temporal-ui-url", "", "`URL` of Temporal's UI, for links (default: the embedded one's)")
	f.BoolVar(&t.tls, "temporal-tls", false, "reach Temporal by TLS; an API key or any flag below implies it")
	f.StringVar(&t.caFile, "temporal-tls-ca-file", "", "`FILE` with the authority of Temporal's certificate")
	f.StringVar(&t.certFile, "temporal-tls-cert-file", "", "`FILE` with our certificate, for mTLS")
	f.StringVar(&t.keyFile, "temporal-tls-key-file", "", "`FILE` with its private key")
	f.StringVar(&t.serverName, "temporal-tls-server-name", "", "the `name` in Temporal's certificate, if the address has another")
	f.StringVar(&t.apiKeyFile, "temporal-api-key-file", "", "`FILE` with the API key, read at each call, in place of $TEMPORAL_API_KEY")
}

func (t *temporalFlags) outside() bool { return t.address != "" }

func (t *temporalFlags) wantsTLS() bool {
	return t.tls || t.caFile+t.certFile+t.keyFile+t.serverName+t.apiKeyFile != ""
}

func (s *Settings) checkTemporal() error {
	t := &s.temporal
	profile, err := temporalProfile()
	if err != nil {
		return err
	}
	if t.address = cmp.Or(t.address, profile.Address); t.outside() && !s.set.Changed("temporal-namespace") {
		t.namespace = cmp.Or(profile.Namespace, t.namespace)
	}
	switch ui, err := url.Parse(t.uiURL); {
	case t.uiURL != "" && (err != nil || ui.Host == "" || ui.User != nil || ui.Scheme != "http" && ui.Scheme != "https"):
		return badValue("--temporal-ui-url", "takes a URL such as https://temporal.example.com, with no password")
	case !namespacePattern.MatchString(t.namespace) || t.namespace == "temporal-system":
		return badValue("--temporal-namespace", "%q: use a name of your own, of letters, digits, dots and hyphens", t.namespace)
	case t.outside():
		return t.chooseOptions(profile, s.set.Changed("temporal-tls") && !t.tls)
	case !s.parts.Worker || !s.parts.API:
		return badValue("--temporal-address", "is missing; give it or TEMPORAL_ADDRESS, or run 'ztpflow serve', which embeds Temporal")
	case t.wantsTLS():
		return badValue("--temporal-address", "is missing; the TLS settings and the API key are for an outside Temporal")
	case min(t.port, t.uiPort) < 0 || max(t.port, t.uiPort) > 65535:
		return badValue("--temporal-port", "and --ui-port take a number from 0 to 65535")
	case t.uiPort != 0 && t.uiPort == t.port:
		return badValue("--temporal-port", "and --ui-port are both %d; give each its own", t.uiPort)
	case t.uiPort != 0:
		t.uiURL = cmp.Or(t.uiURL, fmt.Sprintf("http://127.0.0.1:%d", t.uiPort))
	}
	return nil
}

// temporalProfile reads Temporal's own variables. Its file of profiles is read only when a
// variable asks for that, so that a trial on a laptop does not join a production cluster.
func temporalProfile() (envconfig.ClientConfigProfile, error) {
	file := os.Getenv("TEMPORAL_CONFIG_FILE")
	if err := checkFile("TEMPORAL_CONFIG_FILE", file); err != nil {
		return envconfig.ClientConfigProfile{}, err
	}
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{
		DisableFile: file == "" && os.Getenv("TEMPORAL_PROFILE") == "", EnvLookup: filledVariables{envconfig.EnvLookupOS},
	})
	if err != nil {
		return profile, fmt.Errorf("cannot read Temporal's profile: %w; check TEMPORAL_CONFIG_FILE and TEMPORAL_PROFILE", err)
	}
	return profile, nil
}

// filledVariables takes an empty variable for unset, since even an empty TLS path turns TLS on.
type filledVariables struct{ envconfig.EnvLookup }

func (v filledVariables) LookupEnv(name string) (string, bool) {
	value, _ := v.EnvLookup.LookupEnv(name)
	value = strings.TrimSpace(value)
	return value, value != ""
}

// chooseOptions lays the flags over Temporal's own settings.
func (t *temporalFlags) chooseOptions(profile envconfig.ClientConfigProfile, plain bool) error {
	err := cmp.Or(
		checkHostPort("--temporal-address", t.address), checkFile("--temporal-tls-ca-file", t.caFile),
		checkFile("--temporal-tls-cert-file", t.certFile), checkFile("--temporal-tls-key-file", t.keyFile),
		checkTokenFile("--temporal-api-key-file", t.apiKeyFile),
	)
	switch {
	case err != nil:
		return err
	case (t.certFile == "") != (t.keyFile == ""):
		return badValue("--temporal-tls-cert-file", "and --temporal-tls-key-file go together; give both")
	case plain && t.wantsTLS():
		return badValue("--temporal-tls", "is false, and yet other TLS flags are given; remove one or the other")
	case plain:
		profile.TLS = &envconfig.ClientConfigTLS{Disabled: true}
	case t.wantsTLS():
		profile.TLS = t.overTLS(cmp.Or(profile.TLS, &envconfig.ClientConfigTLS{}))
	}
	profile.Address, profile.Namespace = t.address, t.namespace
	if t.options, err = profile.ToClientOptions(envconfig.ToClientOptionsRequest{}); err != nil {
		return fmt.Errorf("cannot use the settings for Temporal: %w; certificates and keys must be PEM", err)
	}
	if t.apiKeyFile != "" {
		read := func(context.Context) (string, error) { return auth.ReadToken(t.apiKeyFile) }
		t.options.Credentials = client.NewAPIKeyDynamicCredentials(read)
	}
	if config, files := t.options.ConnectionOptions.TLS, profile.TLS; config != nil && files != nil && files.ClientCertPath != "" {
		// A renewed certificate then needs no restart.
		config.Certificates = nil
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(files.ClientCertPath, files.ClientKeyPath)
			return &pair, err
		}
	}
	return nil
}

func (t *temporalFlags) overTLS(config *envconfig.ClientConfigTLS) *envconfig.ClientConfigTLS {
	config.Disabled, config.ServerName = false, cmp.Or(t.serverName, config.ServerName)
	if t.caFile != "" {
		config.ServerCACertPath, config.ServerCACertData = t.caFile, nil
	}
	if t.certFile != "" {
		config.ClientCertPath, config.ClientCertData = t.certFile, nil
		config.ClientKeyPath, config.ClientKeyData = t.keyFile, nil
	}
	return config
}
