package apiserver

import (
	"fmt"
	"net"
	"time"

	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	extensionsoptions "k8s.io/apiextensions-apiserver/pkg/cmd/server/options"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	basecompatibility "k8s.io/component-base/compatibility"
)

// assemble builds the server of custom resources, and adds to it the few built-in kinds that a hub's users need.
func assemble(listener net.Listener, db database, creds credentials) (*server.GenericAPIServer, error) {
	scheme, err := builtinScheme()
	if err != nil {
		return nil, err
	}
	config, err := genericConfig(listener, creds, scheme)
	if err != nil {
		return nil, err
	}
	storage := etcdOptions(db, extensions.Codecs.LegacyCodec(extensionsv1.SchemeGroupVersion))
	config.RESTOptionsGetter = storage.CreateRESTOptionsGetter(&options.SimpleStorageFactory{StorageConfig: storage.StorageConfig}, nil)

	authResolver := webhook.NewDefaultAuthenticationInfoResolverWrapper(nil, nil, config.LoopbackClientConfig, config.TracerProvider)
	custom, err := (&extensions.Config{GenericConfig: config, ExtraConfig: extensions.ExtraConfig{
		CRDRESTOptionsGetter: extensionsoptions.NewCRDRESTOptionsGetter(*storage, nil, config.StorageObjectCountTracker),
		MasterCount:          1,
		ServiceResolver:      webhook.NewDefaultServiceResolver(),
		AuthResolverWrapper:  authResolver,
	}}).Complete().New(server.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	serveGroupList(custom)
	return custom.GenericAPIServer, installBuiltins(custom.GenericAPIServer, scheme, db)
}

func genericConfig(listener net.Listener, creds credentials, scheme *runtime.Scheme) (*server.RecommendedConfig, error) {
	config := server.NewRecommendedConfig(extensions.Codecs)
	config.EffectiveVersion = namedVersion{compatibility.DefaultBuildEffectiveVersion()}
	config.MergedResourceConfig = extensions.DefaultAPIResourceConfigSource()
	config.ExternalAddress = listener.Addr().String()
	config.EnableProfiling = false
	// Without these, a client's open watch would hold up Close for a minute.
	config.ShutdownWatchTerminationGracePeriod = 100 * time.Millisecond
	config.ShutdownSendRetryAfter = true

	namer := openapi.NewDefinitionNamer(extensions.Scheme, scheme)
	config.OpenAPIConfig = server.DefaultOpenAPIConfig(openAPIDefinitions, namer)
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(openAPIDefinitions, namer)

	certificate, err := dynamiccertificates.NewStaticCertKeyContent("serving", creds.Certificate, creds.Key)
	if err != nil {
		return nil, err
	}
	config.SecureServing = &server.SecureServingInfo{Listener: listener, Cert: certificate, HTTP2MaxStreamsPerConnection: 1000}
	config.LoopbackClientConfig, err = config.SecureServing.NewClientConfig(creds.Certificate)
	if err != nil {
		return nil, err
	}
	config.LoopbackClientConfig.BearerToken = creds.Token
	config.LoopbackClientConfig.ServerName = "localhost"
	config.Authentication.Authenticator = authenticatorfactory.NewFromTokens(map[string]*user.DefaultInfo{
		creds.Token: {Name: "admin", Groups: []string{user.SystemPrivilegedGroup}},
	}, nil)
	config.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()

	client, err := kubernetes.NewForConfig(config.LoopbackClientConfig)
	if err != nil {
		return nil, err
	}
	config.SharedInformerFactory = informers.NewSharedInformerFactory(client, 0)
	config.AdmissionControl, err = newAdmission(client, config.SharedInformerFactory)
	return config, err
}

// namedVersion replaces the placeholder that only Kubernetes's own build fills in, and that kubectl cannot parse.
type namedVersion struct {
	basecompatibility.EffectiveVersion
}

func (v namedVersion) Info() *version.Info {
	info := *v.EffectiveVersion.Info()
	info.GitVersion = fmt.Sprintf("v%s.%s.0+ztpsim", info.Major, info.Minor)
	return &info
}

// database is a server's part of an etcd.
type database struct{ url, prefix string }

func etcdOptions(db database, codec runtime.Codec) *options.EtcdOptions {
	backend := storagebackend.NewDefaultConfig(db.prefix, codec)
	backend.Transport.ServerList = []string{db.url}
	backend.DBMetricPollInterval = 0
	storage := options.NewEtcdOptions(backend)
	storage.StorageConfig.CountMetricPollPeriod = 0
	return storage
}
