// Package policy decides how much of one disk best-effort (BE) pods may use. It reads and writes nothing.
//
// It is told no speed. It learns how long the disk's requests take while BE pods leave it alone, which is the usual
// latency. When requests take much longer while high-priority (HP) pods make some, it cuts the BE pods' bound, and then
// lets that grow again in steps. The latency is the mean over the requests of both classes, and so rises with the time
// for which BE pods occupy the disk. That decides the services' tail latency: their own mean barely moves until their
// p99 is many times as long.
//
// Its caller calls [Decide] at each tick, and gives each BE pod the limits that [Split.For] returns. A bound can itself
// stall HP pods, so between ticks the caller also calls [CheckStall] while the state is [State.Watching].
package policy
