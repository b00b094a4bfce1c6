package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
)

// dialTimeout covers a Temporal server that is started together with this one.
const dialTimeout = 30 * time.Second

// TemporalOptions say where the embedded Temporal server keeps its data and listens.
type TemporalOptions struct {
	DataDir   string
	Namespace string
	// Port is that of Temporal's API. At 0 a free one is taken.
	Port int
	// UIPort at 0 turns the UI off.
	UIPort int
	// AnyLocalUser opens both ports to the other users of the machine.
	AnyLocalUser bool
	Log          *zap.Logger
}

// Temporal is a running embedded server.
type Temporal interface {
	// Address is the host and port of Temporal's API.
	Address() string
	Stop() error
}

// StartTemporal starts the embedded server, and returns once it answers.
type StartTemporal func(context.Context, TemporalOptions) (Temporal, error)

// connectTemporal starts the embedded server if there is no other, and waits until Temporal answers.
func (p *process) connectTemporal(ctx context.Context) (err error) {
	options := &p.flags.temporal.options
	options.Namespace = p.flags.temporal.namespace
	p.metrics.MeasureTemporal(options)
	options.Logger = sdkLog{p.log, ctx}
	if !p.flags.temporal.outside() {
		if options.HostPort, err = p.startEmbedded(ctx); err != nil {
			return err
		}
		// The SDK would compress each request, for a server in the same process.
		options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{}
	}
	if p.temporal, err = dialTemporal(ctx, *options, p.log); err != nil {
		return err
	}
	p.onStop(p.temporal.Close)
	p.log.Info("connected to Temporal", zap.String("address", options.HostPort), zap.String("namespace", options.Namespace))
	return nil
}

// probeTemporal names the namespace, since Temporal Cloud refuses gRPC's own health check to an API key.
func (p *process) probeTemporal(ctx context.Context) error {
	request := &workflowservice.DescribeNamespaceRequest{Namespace: p.flags.temporal.namespace}
	_, err := p.temporal.WorkflowService().DescribeNamespace(ctx, request)
	return err
}

func (p *process) startEmbedded(ctx context.Context) (address string, err error) {
	if p.startTemporal == nil {
		return "", errors.New("this build has no embedded Temporal; give --temporal-address")
	}
	flags := p.flags.temporal
	server, err := p.startTemporal(ctx, TemporalOptions{
		DataDir: p.flags.worker.DataDir, Namespace: flags.namespace, Port: flags.port, UIPort: flags.uiPort,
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
	giveUp := time.Now().Add(dialTimeout)
	for said := ""; ; {
		temporal, err := dialOnce(ctx, options)
		if err == nil || ctx.Err() != nil || time.Now().After(giveUp) {
			return temporal, err
		}
		if err.Error() != said {
			said = err.Error()
			log.Warn("waiting for Temporal", zap.Error(err))
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

func dialOnce(ctx context.Context, options client.Options) (client.Client, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w; check --temporal-address, the --temporal-tls flags and TEMPORAL_API_KEY",
			options.HostPort, err)
	}
	_, err = temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace})
	if err == nil {
		return temporal, nil
	}
	temporal.Close()
	if errors.As(err, new(*serviceerror.NamespaceNotFound)) {
		return nil, fmt.Errorf("the namespace %s does not exist in Temporal; check --temporal-namespace, "+
			"or run 'temporal operator namespace create --namespace %[1]s --retention 30d'", options.Namespace)
	}
	return nil, fmt.Errorf("cannot use Temporal's namespace %s: %w; check --temporal-namespace, and your rights there",
		options.Namespace, err)
}
