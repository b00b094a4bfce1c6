// Package spokes simulates managed OpenShift clusters (version operator, cluster operators, pools, OLM and the Lifecycle Agent)
// in memory, behind one TLS server that gives each its own address and token.
package spokes

import (
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/blang/semver/v4"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

// Options configure a Fleet.
type Options struct {
	// Step is the length of one simulated step, a second unless set. An update takes about 50.
	Step time.Duration
	// Listen is the server's address, "127.0.0.1:0" unless set.
	Listen string
	// Host is the name written in kubeconfigs, "127.0.0.1" unless set.
	Host string
	// OnChange is called, with no lock held, when a spoke's Report, its System, its events or a Subscription's status changes.
	OnChange func(spoke string)
	// PolicyManifests counts the objects in a spoke's policies that a pivot to a version carries over. It must not call the Fleet.
	PolicyManifests func(spoke, version string) int
}

// Spec describes a new spoke. One machine in all makes a single-node cluster.
type Spec struct {
	Version                         string
	ControlPlane, Workers, Arbiters int
}

// Fleet serves any number of spokes. Its methods are safe for concurrent use.
type Fleet struct {
	options   Options
	server    *http.Server
	address   string
	authority []byte

	mu     sync.RWMutex
	spokes map[string]*spoke
}

// Start serves an empty fleet until Close.
func Start(options Options) (*Fleet, error) {
	if options.Step <= 0 {
		options.Step = time.Second
	}
	if options.Listen == "" {
		options.Listen = "127.0.0.1:0"
	}
	if options.Host == "" {
		options.Host = "127.0.0.1"
	}
	chain, key, err := cert.GenerateSelfSignedCertKey(options.Host, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("make the spokes' certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("load the spokes' certificate: %w", err)
	}
	listener, err := tls.Listen("tcp", options.Listen, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	if err != nil {
		return nil, fmt.Errorf("listen for the spokes: %w", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	f := &Fleet{options: options, address: net.JoinHostPort(options.Host, port), authority: chain, spokes: map[string]*spoke{}}
	f.server = &http.Server{
		Handler:           http.HandlerFunc(f.serve),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0), // Clients that hang up are no news.
	}
	go func() { _ = f.server.Serve(listener) }()
	return f, nil
}

// Close stops the server and every spoke.
func (f *Fleet) Close() error {
	f.mu.Lock()
	all := f.spokes
	f.spokes = map[string]*spoke{}
	f.mu.Unlock()
	for _, s := range all {
		s.stop()
	}
	return f.server.Close()
}

// Add creates a healthy spoke, unless one has that name.
func (f *Fleet) Add(name string, spec Spec) error {
	version, err := semver.Parse(spec.Version)
	if err != nil {
		return fmt.Errorf("spoke %s: %q is not a version such as 4.18.5", name, spec.Version)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.spokes[name] == nil {
		c := newCluster(name, version, max(spec.ControlPlane, 1), max(spec.Workers, 0))
		if spec.Arbiters > 0 {
			c.pools = append(c.pools, newPool(arbiterPool, spec.Arbiters, version))
			c.publish()
		}
		if count := f.options.PolicyManifests; count != nil {
			c.agent.policyManifests = func(version string) int { return count(name, version) }
		}
		f.spokes[name] = &spoke{name: name, token: rand.Text(), options: f.options, cluster: c}
	}
	return nil
}

// Remove forgets a spoke.
func (f *Fleet) Remove(name string) {
	f.mu.Lock()
	s := f.spokes[name]
	delete(f.spokes, name)
	f.mu.Unlock()
	if s != nil {
		s.stop()
	}
}

// Kubeconfig returns a spoke's admin kubeconfig.
func (f *Fleet) Kubeconfig(name string) ([]byte, bool) {
	s := f.find(name)
	if s == nil {
		return nil, false
	}
	server := "https://" + f.address + addressPrefix + name
	config, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: f.authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {Token: s.token}},
		Contexts:       map[string]*clientcmdapi.Context{"admin": {Cluster: name, AuthInfo: "admin"}},
		CurrentContext: "admin",
	})
	return config, err == nil
}

// Version returns the last version that a spoke completed, or "" if there is no such spoke.
func (f *Fleet) Version(name string) (version string) {
	f.find(name).read(func(c *cluster) { version = c.completed.String() })
	return version
}

// Report returns what the hub's add-on on a spoke says of it. It is zero while the add-on is silent.
func (f *Fleet) Report(name string) (report Report) {
	f.find(name).read(func(c *cluster) { report = c.report() })
	return report
}

// SetOffline cuts a spoke's API off, or restores it. The spoke itself carries on.
func (f *Fleet) SetOffline(name string, offline bool) {
	f.find(name).change(func(c *cluster) { c.offline = offline })
}

// SetFaults replaces a spoke's faults by those of the annotations that begin with FaultPrefix.
// The error names the ones that it cannot use; the rest apply.
func (f *Fleet) SetFaults(name string, annotations map[string]string) error {
	parsed, err := parseFaults(annotations)
	f.find(name).change(func(c *cluster) { c.faults = parsed })
	return err
}

// Subscribe creates a Subscription on a spoke, or updates its spec.
func (f *Fleet) Subscribe(name string, subscription Subscription) {
	f.find(name).change(func(c *cluster) { c.subscribe(subscription) })
}

// Subscription returns the status of one of a spoke's Subscriptions.
func (f *Fleet) Subscription(name, namespace, subscription string) (status SubscriptionStatus, found bool) {
	f.find(name).read(func(c *cluster) {
		if o := c.findOLM(namespace, subscription); o != nil {
			status, found = o.status(), true
		}
	})
	return status, found
}

// Advance takes one step of a spoke now, and reports whether it has more to do. With a long
// Options.Step, it lets a test be the clock.
func (f *Fleet) Advance(name string) (moving bool) {
	f.find(name).mutate(func(c *cluster) bool {
		moving = c.step()
		return moving
	})
	return moving
}

func (f *Fleet) find(name string) *spoke {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.spokes[name]
}
