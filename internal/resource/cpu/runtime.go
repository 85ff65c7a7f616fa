package cpu

import (
	"errors"
	"time"

	"gleaner.dev/gleaner/internal/runtimes"
)

func (s *shared) runtimeName() string {
	if s.options.Runtime == nil {
		return "none"
	}
	return s.options.Runtime.Name()
}

func (c *part) onRuntimeEvent(event runtimes.Event, now time.Time) {
	switch k := c.containers[event.ID]; {
	case event.Type == runtimes.Connected:
		c.noteRuntime(nil)
		c.calls.retryNow()
	case event.Type == runtimes.Disconnected:
		c.noteRuntime(errors.New("its stream of events ended"))
	case k == nil: // An HP pod's, or its cgroup has yet to be noticed. The next tick asks about that.
	case event.Type == runtimes.Started:
		k.ask()
	default:
		c.calls.cancel(k.id)
		k.on(processEnded)
		c.enforce([]*pod{k.pod}, now)
	}
}

func (c *part) onResult(r result, now time.Time) {
	// A failed update is about one container, and says nothing of the runtime.
	if r.err == nil || !r.state.Running {
		c.noteRuntime(r.err)
	}
	switch k := c.containers[r.id]; {
	case k == nil:
	case r.err == nil && k.onAnswer(r, now):
		k.pod.enforce(now)
	case r.err != nil && r.state.Running:
		k.onRefusal(r.err)
	}
}

// noteRuntime logs that the runtime has stopped answering, or answers again.
func (c *part) noteRuntime(err error) {
	switch {
	case err != nil && c.calls.down == nil:
		c.Log.Warn("the container runtime does not answer; quotas are written directly meanwhile", "error", err)
	case err == nil && c.calls.down != nil:
		c.Log.Info("the container runtime answers again")
	}
	c.calls.down = err
}
