package embedded

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/rpc/encryption"
	"google.golang.org/grpc/peer"

	"github.com/ztpflow/ztpflow/internal/localuser"
	"github.com/ztpflow/ztpflow/internal/memo"
)

const (
	keptConnections = 1024
	otherUserRemedy = "; run as that user, or have the server started with --allow-any-local-user"
)

// ownUser keeps Temporal's API from the other users of the machine.
type ownUser struct {
	// admitted goes by the pointer, which is one connection's own. The address itself passes to later ones.
	admitted *memo.Cache[*net.TCPAddr, struct{}]
}

func authorizer(anyLocalUser bool) authorization.Authorizer {
	if anyLocalUser {
		return authorization.NewNoopAuthorizer()
	}
	return ownUser{memo.New[*net.TCPAddr, struct{}](keptConnections)}
}

func (o ownUser) Authorize(ctx context.Context, _ *authorization.Claims, _ *authorization.CallTarget) (authorization.Result, error) {
	caller, ok := peer.FromContext(ctx)
	if !ok {
		return authorization.Result{Decision: authorization.DecisionDeny}, nil
	}
	connection, _ := caller.Addr.(*net.TCPAddr)
	if _, known := o.admitted.Get(connection); !known {
		if err := localuser.Check(caller.LocalAddr, caller.Addr); err != nil {
			return authorization.Result{Decision: authorization.DecisionDeny, Reason: err.Error() + otherUserRemedy}, nil
		}
		o.admitted.Put(connection, struct{}{}, 1)
	}
	return authorization.Result{Decision: authorization.DecisionAllow}, nil
}

// internalTLS closes the ports of Temporal's history, matching and worker services, which ask no
// authorizer. Both ends must hold a key that never leaves this process.
type internalTLS struct{ config *tls.Config }

func newInternalTLS() (encryption.TLSConfigProvider, error) {
	const name = "temporal.invalid"
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	// It holds whatever the clock is set to.
	template := &x509.Certificate{
		DNSNames: []string{name}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	only := x509.NewCertPool()
	only.AddCert(certificate)
	return internalTLS{&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, MinVersion: tls.VersionTLS13,
		ServerName: name, RootCAs: only, ClientCAs: only, ClientAuth: tls.RequireAndVerifyClientCert,
	}}, nil
}

func (i internalTLS) GetInternodeServerConfig() (*tls.Config, error)         { return i.config, nil }
func (i internalTLS) GetInternodeClientConfig() (*tls.Config, error)         { return i.config, nil }
func (internalTLS) GetFrontendServerConfig() (*tls.Config, error)            { return nil, nil }
func (internalTLS) GetFrontendClientConfig() (*tls.Config, error)            { return nil, nil }
func (internalTLS) GetRemoteClusterClientConfig(string) (*tls.Config, error) { return nil, nil }

func (internalTLS) GetExpiringCerts(time.Duration) (expiring, expired encryption.CertExpirationMap, err error) {
	return nil, nil, nil
}
