package slo

import "time"

// AllNamespaces in [Settings.Namespaces] allows every namespace.
const AllNamespaces = "*"

// Settings are the operator's choices.
type Settings struct {
	// Namespaces may hold QoS applications. Such a pod can stop all BE work on its node.
	Namespaces []string
	// Interval is the time between scrapes of a pod, and Timeout bounds each scrape and query.
	Interval, Timeout time.Duration
	PromQL            PromQL
}

// PromQL is a query for a latency in seconds. Without a URL there is none.
type PromQL struct {
	URL, Query, TokenFile string
	Target, Interval      time.Duration
	// ClusterWide heeds the query while a QoS application runs on any node, and not only on this one.
	ClusterWide bool
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings {
	return Settings{Interval: time.Second, Timeout: 2 * time.Second, PromQL: PromQL{Interval: 15 * time.Second}}
}
