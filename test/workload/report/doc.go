// Package report holds what callers of the workload program share with it: what
// `workload load` and `workload slo` print, and the servers' ports.
package report
