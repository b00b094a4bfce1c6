package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/ztpflow/ztpflow/internal/visibility"
)

const (
	// dialPatience covers a Temporal server that is started together with this one.
	dialPatience = 30 * time.Second
)

// connectTemporal makes a client whose namespace has the search attributes.
func (p *process) connectTemporal(ctx context.Context) (err error) {
	options := p.flags.temporal.options
	options.Namespace = p.flags.temporal.namespace
	p.metrics.MeasureTemporal(&options)
	options.Logger = sdkLog{p.log, ctx.Done()}
	if !p.flags.temporal.outside() {
		if options.HostPort, err = p.startEmbedded(ctx); err != nil {
			return err
		}
	}
	if p.temporal, err = dialTemporal(ctx, options, p.log); err != nil {
		return err
	}
	p.onStop(p.temporal.Close)
	if err := visibility.EnsureAttributes(ctx, p.temporal, options.Namespace); err != nil {
		return err
	}
	p.log.Info("connected to Temporal", zap.String("address", options.HostPort), zap.String("namespace", options.Namespace))
	return p.agreeOnApprovals(ctx)
}

func (p *process) startEmbedded(ctx context.Context) (address string, err error) {
	start, _ := ctx.Value(embeddedKey{}).(StartTemporal)
	if start == nil {
		return "", errors.New("this build has no embedded Temporal; give --temporal-address")
	}
	flags := p.flags.temporal
	server, err := start(ctx, TemporalOptions{
		DataDir: p.flags.dataDir, Namespace: flags.namespace, Port: flags.port, UIPort: flags.uiPort,
		AnyLocalUser: p.flags.access.anyLocalUser, Log: p.log,
	})
	if err != nil {
		return "", err
	}
	p.onStop(func() {
		if err := server.Stop(); err != nil {
			p.log.Warn("Temporal did not stop cleanly", zap.Error(err))
		}
	})
	return server.Address(), nil
}

func dialTemporal(ctx context.Context, options client.Options, log *zap.Logger) (client.Client, error) {
	giveUp := time.Now().Add(dialPatience)
	for said := ""; ; {
		temporal, err := dialOnce(ctx, options)
		if err == nil || ctx.Err() != nil || time.Now().After(giveUp) {
			return temporal, err
		}
		if err.Error() != said {
			said = err.Error()
			log.Warn("waiting for Temporal", zap.Error(err))
		}
		if err := sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func dialOnce(ctx context.Context, options client.Options) (client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(patientHeartbeats)}
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w; check --temporal-address, the --temporal-tls flags and TEMPORAL_API_KEY", options.HostPort, err)
	}
	_, err = temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace})
	if err == nil {
		return temporal, nil
	}
	temporal.Close()
	if errors.As(err, new(*serviceerror.NamespaceNotFound)) {
		return nil, fmt.Errorf("the namespace %s does not exist in Temporal; check --temporal-namespace, or run 'temporal operator namespace create --namespace %[1]s --retention 30d'", options.Namespace)
	}
	return nil, fmt.Errorf("cannot use Temporal's namespace %s: %w; check --temporal-namespace, and your rights there", options.Namespace, err)
}
