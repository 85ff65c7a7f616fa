package runtimes

import (
	"context"
	"fmt"
	"net"
	"time"

	taskevents "github.com/containerd/containerd/api/events"
	eventsapi "github.com/containerd/containerd/api/services/events/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	criapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"gleaner.dev/gleaner/pkg/units"
)

// cri updates through CRI even on containerd, whose own task update leaves the stored spec stale.
type cri struct {
	kind    string
	conn    *grpc.ClientConn
	service criapi.RuntimeServiceClient
}

func newCRI(at socket) (Runtime, error) {
	conn, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", at.path)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: reconnectDelay / 10, Multiplier: 2, MaxDelay: reconnectDelay},
			MinConnectTimeout: 5 * time.Second,
		}))
	if err != nil {
		return nil, fmt.Errorf("make a CRI client for %s: %w", at.path, err)
	}
	return &cri{kind: at.kind, conn: conn, service: criapi.NewRuntimeServiceClient(conn)}, nil
}

func (c *cri) Name() string { return c.kind }

func (c *cri) Close() error { return c.conn.Close() }

func (c *cri) Inspect(ctx context.Context, id string) (ContainerState, error) {
	answer, err := c.service.ContainerStatus(ctx, &criapi.ContainerStatusRequest{ContainerId: id})
	if status.Code(err) == codes.NotFound {
		return ContainerState{}, ErrNoContainer
	} else if err != nil {
		return ContainerState{}, fmt.Errorf("ask %s for container %.12s: %w", c.kind, id, err)
	}
	s := answer.GetStatus()
	resources := s.GetResources().GetLinux()
	return ContainerState{
		Name:      s.GetMetadata().GetName(),
		Running:   s.GetState() == criapi.ContainerState_CONTAINER_RUNNING,
		Exited:    s.GetState() == criapi.ContainerState_CONTAINER_EXITED,
		Started:   time.Unix(0, s.GetStartedAt()),
		Bandwidth: bandwidth(resources.GetCpuQuota(), resources.GetCpuPeriod()),
		// A runtime too old to show its record could not be given that record back.
		Immutable: resources == nil,
	}, nil
}

// Update sends quota and period and nothing else: containerd would append hugepage limits that were
// echoed back to it.
func (c *cri) Update(ctx context.Context, id string, b units.Bandwidth) error {
	_, err := c.service.UpdateContainerResources(ctx, &criapi.UpdateContainerResourcesRequest{
		ContainerId: id,
		Linux:       &criapi.LinuxContainerResources{CpuQuota: int64(b.Quota), CpuPeriod: int64(b.Period)},
	})
	if err != nil {
		return fmt.Errorf("have %s set container %.12s to %v: %w", c.kind, id, b, err)
	}
	return nil
}

func (c *cri) Kill(ctx context.Context, id string) error {
	_, err := c.service.StopContainer(ctx, &criapi.StopContainerRequest{ContainerId: id})
	if status.Code(err) == codes.NotFound {
		return ErrNoContainer
	} else if err != nil {
		return fmt.Errorf("have %s kill container %.12s: %w", c.kind, id, err)
	}
	return nil
}

// Watch follows containerd's task events. Other CRI runtimes report none: their containers are
// found by their cgroups, within a tick.
func (c *cri) Watch(ctx context.Context, report func(Event)) {
	if c.kind == "containerd" {
		keepWatching(ctx, report, func() { c.streamTaskEvents(ctx, report) })
	}
}

const taskStart, taskExit = "/tasks/start", "/tasks/exit"

// streamTaskEvents reports the starts and exits of Kubernetes' containers until the stream ends.
func (c *cri) streamTaskEvents(ctx context.Context, report func(Event)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := eventsapi.NewEventsClient(c.conn).Subscribe(ctx, &eventsapi.SubscribeRequest{Filters: []string{
		`namespace=="k8s.io",topic=="` + taskStart + `"`,
		`namespace=="k8s.io",topic=="` + taskExit + `"`,
	}})
	if err != nil {
		return
	}
	report(Event{Type: Connected})
	for {
		envelope, err := stream.Recv()
		if err != nil {
			return
		}
		if event, ok := taskEvent(envelope.GetTopic(), envelope.GetEvent().GetValue()); ok {
			report(event)
		}
	}
}

func taskEvent(topic string, payload []byte) (_ Event, ok bool) {
	switch topic {
	case taskStart:
		var start taskevents.TaskStart
		err := proto.Unmarshal(payload, &start)
		return Event{Type: Started, ID: start.GetContainerID()}, err == nil
	case taskExit:
		var exit taskevents.TaskExit
		err := proto.Unmarshal(payload, &exit)
		isExec := exit.GetID() != exit.GetContainerID() // One such as a probe exits under an id of its own.
		return Event{Type: Exited, ID: exit.GetContainerID()}, err == nil && !isExec
	}
	return Event{}, false
}
