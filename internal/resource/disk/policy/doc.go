// Package policy holds the decisions that are particular to disks. It reads and writes nothing.
//
// Package congestion decides how much of a disk best-effort (BE) pods may use. This one does the rest:
//
//   - It turns that bound, and the operator's maximum, into each pod's limits (limits.go, maximum.go).
//   - It holds back pods that write through the cache, for which a limit is not enough (cache.go).
//   - It finds out whether a bound stalls the services that it is meant to protect (stalls.go).
package policy
