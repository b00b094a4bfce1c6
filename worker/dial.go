package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/ztpflow/ztpflow/internal/pace"
)

// heartbeatTimeout stays below the shortest heartbeat timeout of the workflows.
const heartbeatTimeout = 15 * time.Second

// dial makes the worker's own connection, since only a connection can extend its heartbeats, or see how long its tasks have waited.
func dial(ctx context.Context, options client.Options, meter *pace.Meter) (client.Client, error) {
	connection := &options.ConnectionOptions
	connection.DialOptions = append(slices.Clip(connection.DialOptions), grpc.WithChainUnaryInterceptor(extendHeartbeats, meter.Listen))
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal: %w", err)
	}
	return temporal, nil
}

// extendHeartbeats outlasts a slow or restarting Temporal. The SDK gives a heartbeat only the
// worker's throttle interval, which is a second, and cancels the activity if it takes longer.
// One slow second would end every step of the fleet, and their retries would keep Temporal slow.
func extendHeartbeats(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if method != workflowservice.WorkflowService_RecordActivityTaskHeartbeat_FullMethodName {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), heartbeatTimeout)
	defer cancel()
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(true))...)
}
