package runtimes

import (
	"context"

	taskevents "github.com/containerd/containerd/api/events"
	eventsapi "github.com/containerd/containerd/api/services/events/v1"
	"google.golang.org/protobuf/proto"
)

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
		var start taskevents.TaskStart
		var exit taskevents.TaskExit
		switch payload := envelope.GetEvent().GetValue(); {
		case envelope.GetTopic() == taskStart && proto.Unmarshal(payload, &start) == nil:
			report(Event{Type: Started, ID: start.GetContainerID()})
		// An exec, such as a probe, exits under an id of its own.
		case envelope.GetTopic() == taskExit && proto.Unmarshal(payload, &exit) == nil && exit.GetID() == exit.GetContainerID():
			report(Event{Type: Exited, ID: exit.GetContainerID()})
		}
	}
}
