package cluster

import (
	"fmt"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/setting"
)

// Settings are the operator's choices.
type Settings struct {
	NodeLabel, BatchCPU, BatchMemory, Events bool
	Eviction                                 Eviction
	// NeedsPresence keeps the offers off the Node while the kubelet does not count [AgentResource] as allocatable.
	NeedsPresence bool
}

// Eviction says when BE pods are evicted. Without namespaces none is.
type Eviction struct {
	Namespaces []string
	// AfterViolation is how long an SLO must be missed, and AfterStarvation how long a pod must starve.
	AfterViolation, AfterStarvation time.Duration
	// Cooldown is the least time from an eviction to the next one for CPU. Evictions for memory do not wait.
	Cooldown time.Duration
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings { return *setting.Reset(new(Settings)) }

// Keys implements [setting.Group].
func (s *Settings) Keys() []setting.Key {
	e, wait := &s.Eviction, setting.Duration(time.Second, 24*time.Hour)
	return []setting.Key{
		setting.One("cluster.nodeLabel", &s.NodeLabel, true, setting.Bool,
			"Keeps the Node's label `hyperpilot.io/be-enabled`, which says whether the node takes more BE pods."),
		setting.One("cluster.batchCPU", &s.BatchCPU, false, setting.Bool,
			"Offers the node's idle CPU to the scheduler, as the resource `gleaner.dev/batch-cpu`."),
		setting.One("cluster.batchMemory", &s.BatchMemory, false, setting.Bool,
			"Offers the node's idle memory as `gleaner.dev/batch-memory`. It needs memory to be protected. "+
				"With both offers on, the node also offers `gleaner.dev/batch-pods`."),
		setting.One("cluster.events", &s.Events, true, setting.Bool,
			"Writes Kubernetes Events about what the agent does and finds."),
		setting.List("eviction.namespaces", &e.Namespaces, nil, namespaceType,
			"The namespaces in which the agent may evict BE pods. There, a kill for memory also ends the pod. "+
				"The Helm chart makes a Role for that in each, so each must exist before the chart is installed."),
		setting.One("eviction.afterViolation", &e.AfterViolation, time.Minute, wait,
			"How long an SLO must be missed before a BE pod is evicted."),
		setting.One("eviction.afterStarvation", &e.AfterStarvation, 10*time.Minute, wait,
			"How long a BE pod must go without CPU, or its node be overbooked, before the pod is evicted."),
		setting.One("eviction.cooldown", &e.Cooldown, 2*time.Minute, wait,
			"The least time from an eviction to the node's next one for CPU. Evictions for memory do not wait."),
	}
}

var namespaceType = setting.Name(
	"namespaces, by name",
	`{"type": "string", "pattern": "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"}`,
	func(text string) error {
		if strings.Contains(text, "*") {
			return fmt.Errorf("%q is a pattern, and the permission to evict is granted by name: list each namespace", text)
		}
		return setting.CheckNamespace(text)
	},
)
