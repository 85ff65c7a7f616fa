// Package bench measures a service's latency beside batch work on a real node, under Gleaner and
// under its contenders. docs/benchmarks.md gives the method.
package bench
