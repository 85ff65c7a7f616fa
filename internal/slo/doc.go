// Package slo measures the latency of the QoS applications, which are the services that have a latency target.
//
// A [Monitor] follows the node's pods, and keeps one source for each such pod and one for the PromQL query. Each source
// measures on a goroutine of its own, so that a slow server never delays the loop. The loop calls [Monitor.Read].
package slo
