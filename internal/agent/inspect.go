package agent

import (
	"context"
	"sync"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Use is measured between two samples that are this far apart. The least is five default periods.
const (
	leastWindow = 500 * time.Millisecond
	mostWindow  = 5 * time.Second
)

// meter lets /status show the pods of both classes. It reads nothing until somebody asks, and keeps its last
// two samples. So a watcher waits only once, and any number of callers cost one pass over the cgroups in a leastWindow.
type meter struct {
	tree     *cgroups.Tree
	snapshot func() podtracker.Snapshot

	mu           sync.Mutex
	older, newer sample
}

// sample holds readings by container id.
type sample struct {
	at       time.Time
	readings map[string]reading
}

type reading struct {
	at time.Time
	cgroups.Sample
}

func (m *meter) measure(ctx context.Context) []stats.MeasuredPod {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.newer.at) > mostWindow {
		first := m.sample()
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(leastWindow):
		}
		m.newer = first
	}
	if time.Since(m.newer.at) >= leastWindow {
		m.older, m.newer = m.newer, m.sample()
	}

	var pods []stats.MeasuredPod
	for _, spec := range m.snapshot().Pods {
		pod := stats.MeasuredPod{
			Namespace: spec.Namespace, Name: spec.Name, Class: spec.Class, Rule: spec.Rule, QoS: spec.QoS,
		}
		for _, c := range spec.Running() {
			before, wasThere := m.older.readings[c.ID]
			if now, isThere := m.newer.readings[c.ID]; wasThere && isThere {
				pod.Containers = append(pod.Containers, now.since(before, c.Name))
			}
		}
		pods = append(pods, pod)
	}
	return pods
}

// sample leaves out what it cannot read, such as a container that has just gone.
func (m *meter) sample() sample {
	readings := map[string]reading{}
	for _, spec := range m.snapshot().Pods {
		groups, _ := m.tree.Pod(cgroups.PodRef{ID: spec.CgroupID, QoS: spec.QoS}).Containers()
		for id, group := range groups {
			if read, err := group.Sample(); err == nil {
				readings[id] = reading{time.Now(), read}
			}
			group.Close()
		}
	}
	return sample{time.Now(), readings}
}

func (r reading) since(before reading, name string) stats.MeasuredContainer {
	return stats.MeasuredContainer{
		Name: name, Use: units.Rate(r.Used-before.Used, r.at.Sub(before.at)),
		Quota: r.Bandwidth.Limit(), Throttled: r.Since(before.Throttling),
	}
}
