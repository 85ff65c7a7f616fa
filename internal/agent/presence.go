package agent

import (
	"context"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/presence"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

// keepPresence has the agent be a device plugin for as long as it makes offers. An agent that only observes, or that
// waits for another to leave, so puts nothing on the Node. It belongs to the loop's goroutine.
func (s *services) keepPresence(ctx context.Context, record *stats.Record) {
	settings := s.config.Load().Cluster
	offers := (settings.BatchCPU || settings.BatchMemory) && record.Mode != string(controller.Observe)
	wanted := offers && settings.NeedsPresence
	switch {
	case wanted && s.endPresence == nil:
		plugin := presence.Plugin{Dir: s.DevicePluginDir, Resource: cluster.AgentResource, Log: s.Logger}
		running, stop := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			plugin.Run(running)
		}()
		s.endPresence = func() {
			stop()
			<-ended
		}
	case !wanted:
		s.stopPresence()
	}
}

// stopPresence returns once the plugin's socket is gone, so that it cannot remove a successor's.
func (s *services) stopPresence() {
	if s.endPresence != nil {
		s.endPresence()
		s.endPresence = nil
	}
}
