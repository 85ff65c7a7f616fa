// Package slo measures the latency of the QoS applications, away from the control goroutine.
package slo
