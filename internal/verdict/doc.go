// Package verdict judges how the services on a node are doing, and what that calls for: best-effort (BE) work
// may grow, must stay as it is, or must shrink. It knows no resource. Each part decides how far to go in its own.
//
// A [Judge] takes a [Signal] at each tick, and gives a [Verdict]. It does no I/O and reads no clock. The loop has
// one for the services' SLOs, and gives its verdict to every part. A part with a signal of its own keeps another.
//
// With the default thresholds, a service with a latency target of 100 ms gets these verdicts:
//
//	latency         slack           BE work
//	up to 70 ms     0.3 or more     may grow
//	up to 80 ms     0.2 or more     stays as it is
//	up to 110 ms    -0.1 or more    shrinks
//	up to 150 ms    -0.5 or more    goes to its minimum
//	above that      below -0.5      is disabled
//
// There are two exceptions. A service that lacks slack even with BE work at its minimum is measured against the
// latency that it has then, its baseline. And when a service falls silent, its last verdict stands for a time.
package verdict
