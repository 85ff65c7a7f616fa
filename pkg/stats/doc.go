// Package stats carries the agent's figures to where people read them.
//
// The control loop makes one [Record] a tick. An [Influx] writes records to InfluxDB, and a [Server]
// answers Prometheus, probes and /status from the latest one. Neither ever blocks the loop.
package stats
