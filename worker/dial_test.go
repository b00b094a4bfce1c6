package worker

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/ztpflow/ztpflow/internal/pace"
)

// slowFrontend answers a heartbeat only once its sender's own time is up.
type slowFrontend struct {
	workflowservice.UnimplementedWorkflowServiceServer
	runOut func()
}

func (f slowFrontend) RecordActivityTaskHeartbeat(context.Context, *workflowservice.RecordActivityTaskHeartbeatRequest) (*workflowservice.RecordActivityTaskHeartbeatResponse, error) {
	f.runOut()
	return &workflowservice.RecordActivityTaskHeartbeatResponse{}, nil
}

func TestSlowHeartbeatIsNotAFailure(t *testing.T) {
	ctx, runOut := context.WithCancel(t.Context())
	defer runOut()
	server := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(server, slowFrontend{runOut: runOut})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	temporal, err := dial(t.Context(), client.Options{HostPort: listener.Addr().String()}, new(pace.Meter))
	require.NoError(t, err)
	defer temporal.Close()

	require.NoError(t, temporal.RecordActivityHeartbeat(ctx, []byte("token")))
	require.Error(t, ctx.Err())
}
