package runtimes

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	taskevents "github.com/containerd/containerd/api/events"
	eventsapi "github.com/containerd/containerd/api/services/events/v1"
	"github.com/containerd/containerd/api/types"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	criapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"gleaner.dev/gleaner/pkg/units"
)

var minimum = units.Bandwidth{Quota: 5000, Period: 100000}

func connect(t *testing.T, path string) Runtime {
	client, err := Find(path, "")
	must(t, err)
	t.Cleanup(func() { must(t, client.Close()) })
	return client
}

func serveGRPC(t *testing.T, path string, register func(*grpc.Server)) *grpc.Server {
	server, listener := grpc.NewServer(), listen(t, path)
	register(server)
	go func() { _ = server.Serve(listener) }() // It ends when stopped.
	t.Cleanup(server.Stop)
	return server
}

// watch returns a function that waits for the client's next events.
func watch(t *testing.T, client Runtime) func(...Event) {
	events := make(chan Event, 100)
	go client.Watch(t.Context(), func(e Event) { events <- e })
	return func(want ...Event) {
		t.Helper()
		for _, w := range want {
			select {
			case got := <-events:
				if got != w {
					t.Fatalf("got %+v, want %+v", got, w)
				}
			case <-time.After(time.Minute):
				t.Fatalf("no event, want %+v", w)
			}
		}
	}
}

// crio refuses to update a container that has exited.
type crio struct {
	criapi.UnimplementedRuntimeServiceServer
	containers map[string]*criapi.ContainerStatus
}

func (c *crio) ContainerStatus(
	_ context.Context, r *criapi.ContainerStatusRequest,
) (*criapi.ContainerStatusResponse, error) {
	if found := c.containers[r.GetContainerId()]; found != nil {
		return &criapi.ContainerStatusResponse{Status: found}, nil
	}
	return nil, status.Error(codes.NotFound, "could not find container")
}

func (c *crio) UpdateContainerResources(
	_ context.Context, r *criapi.UpdateContainerResourcesRequest,
) (*criapi.UpdateContainerResourcesResponse, error) {
	found, sent := c.containers[r.GetContainerId()], r.GetLinux()
	if found.GetState() != criapi.ContainerState_CONTAINER_RUNNING {
		return nil, errors.New("container is not created or running")
	}
	if !proto.Equal(sent, &criapi.LinuxContainerResources{CpuQuota: sent.GetCpuQuota(), CpuPeriod: sent.GetCpuPeriod()}) {
		return nil, errors.New("more than quota and period was sent")
	}
	found.Resources.Linux = sent
	return &criapi.UpdateContainerResourcesResponse{}, nil
}

func TestCRIO(t *testing.T) {
	path := filepath.Join(shortDir(t), "crio.sock")
	server := serveGRPC(t, path, func(s *grpc.Server) {
		criapi.RegisterRuntimeServiceServer(s, &crio{containers: map[string]*criapi.ContainerStatus{
			"live": {
				Metadata: &criapi.ContainerMetadata{Name: "main"}, State: criapi.ContainerState_CONTAINER_RUNNING, StartedAt: 7e9,
				Resources: &criapi.ContainerResources{Linux: &criapi.LinuxContainerResources{CpuShares: 2}},
			},
			"done": {State: criapi.ContainerState_CONTAINER_EXITED},
		}})
	})
	client, ctx := connect(t, path), t.Context()

	want := ContainerState{
		Name: "main", Running: true, Started: time.Unix(7, 0),
		Bandwidth: units.Bandwidth{Quota: units.NoQuota, Period: units.DefaultPeriod},
	}
	if got, err := client.Inspect(ctx, "live"); err != nil || got != want {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
	must(t, client.Update(ctx, "live", minimum))
	if got, err := client.Inspect(ctx, "live"); err != nil || got.Bandwidth != minimum {
		t.Errorf("after the update: %+v (%v)", got, err)
	}
	err := client.Update(ctx, "done", minimum)
	if err == nil || !strings.Contains(err.Error(), "have cri-o set container done to 5ms/100ms") {
		t.Errorf("an exited container: %v", err)
	}
	if got, err := client.Inspect(ctx, "done"); err != nil || !got.Exited || got.Running || !got.Immutable {
		t.Errorf("an exited container without a record: %+v (%v)", got, err)
	}
	if _, err := client.Inspect(ctx, "sandbox"); !errors.Is(err, ErrNoContainer) {
		t.Errorf("an unknown container: %v", err)
	}
	server.Stop()
	if _, err := client.Inspect(ctx, "live"); err == nil || errors.Is(err, ErrNoContainer) {
		t.Errorf("a runtime that is away: %v", err)
	}
}

// tasks reports a container's start, a probe's exit and the container's exit.
type tasks struct {
	eventsapi.UnimplementedEventsServer
}

func (tasks) Subscribe(_ *eventsapi.SubscribeRequest, stream eventsapi.Events_SubscribeServer) error {
	send := func(topic string, event proto.Message) error {
		payload, err := anypb.New(event)
		return errors.Join(err, stream.Send(&types.Envelope{Topic: topic, Event: payload}))
	}
	err := errors.Join(
		send(taskStart, &taskevents.TaskStart{ContainerID: "a"}),
		send(taskExit, &taskevents.TaskExit{ContainerID: "a", ID: "probe"}),
		send(taskExit, &taskevents.TaskExit{ContainerID: "a", ID: "a"}))
	<-stream.Context().Done()
	return err
}

var oneLife = []Event{{Type: Connected}, {Type: Started, ID: "a"}, {Type: Exited, ID: "a"}}

func TestContainerdsEventsResumeOnANewSocket(t *testing.T) {
	path := filepath.Join(shortDir(t), "containerd.sock")
	register := func(s *grpc.Server) { eventsapi.RegisterEventsServer(s, tasks{}) }
	server := serveGRPC(t, path, register)
	expect := watch(t, connect(t, path))
	expect(oneLife...)
	server.Stop()
	serveGRPC(t, path, register)
	expect(Event{Type: Disconnected})
	expect(oneLife...)
}
