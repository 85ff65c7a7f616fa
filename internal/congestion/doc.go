// Package congestion decides how much of a shared queue best-effort (BE) pods may use. It reads and writes nothing,
// and is told no speed. A part brings the sensor and the lever, and calls [Policy.Decide] about once a second.
//
// It cuts on suspicion, and keeps the cut on evidence:
//
//  1. A service waits much longer than it usually does, while BE pods load a queue. The bound is cut (cut.go).
//  2. If even the floor does not shorten the wait, BE pods are not the cause, and get back what they had.
//  3. Otherwise the bound is raised in steps, one queue at a time (raise.go).
//  4. If a step brings the wait back, that is evidence. The queue gets a ceiling below that step (ceiling.go).
//  5. After a rest, or once that service has gone quiet, the ceiling goes, and the steps begin again.
//
// These words have one meaning throughout:
//
//   - A service is anything whose wait counts, such as a high-priority pod or the node's daemons.
//   - Its usual wait is that of one request while BE pods leave the queues alone.
//   - Harm is how much longer than usual it waits.
//   - A witness is the service whose harm has caused a cut. It alone says whether the cut has helped.
package congestion
