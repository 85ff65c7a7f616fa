package cpu

import "testing"

// Without its start, a lasting container would lose its tags in InfluxDB at each restart of the agent.
func TestContainerStatsSayWhenTheContainerStarted(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 100, 0)
		n.loop.StatsInterval = n.loop.Interval
		n.start()
		n.tick(2)
		if usage := n.last.Usage; len(usage) != 1 || !usage[0].Started.Equal(job.app.Started) {
			t.Errorf("it started at %v, and the stats are %+v", job.app.Started, usage)
		}
	})
}
