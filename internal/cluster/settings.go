package cluster

import "time"

// Settings are the operator's choices.
type Settings struct {
	NodeLabel, BatchCPU, Events bool
	Eviction                    Eviction
}

// Eviction says when BE pods are evicted. Without namespaces none is.
type Eviction struct {
	Namespaces []string
	// AfterViolation is how long an SLO must be missed, and AfterStarvation how long a pod must starve.
	AfterViolation, AfterStarvation time.Duration
	// Cooldown is the least time between two evictions.
	Cooldown time.Duration
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings {
	return Settings{NodeLabel: true, Events: true, Eviction: Eviction{
		AfterViolation: time.Minute, AfterStarvation: 10 * time.Minute, Cooldown: 2 * time.Minute,
	}}
}
