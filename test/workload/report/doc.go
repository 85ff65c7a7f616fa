// Package report holds what callers of the workload program share with it: the result that
// `workload load` prints, and the server's port.
package report
