// Package slo measures the latency of the QoS applications, away from the loop's goroutine.
package slo
