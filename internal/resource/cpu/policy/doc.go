// Package policy decides how much CPU best-effort (BE) work gets beside high-priority (HP) pods.
//
// [Decide] is a pure function: an observation and the previous state go in, and a plan comes out. It does no I/O and
// reads no clock. It takes these steps:
//
//  1. The guard takes weight from sleeping Burstable HP pods, where BE pods could borrow it (mixed.go).
//  2. The verdict on the services' latency moves a ceiling on BE work (ceiling.go).
//  3. The load and that ceiling move the budget, which is what all BE work may use (budget.go).
//  4. Pods that are starved or terminating get relief, which is a little CPU outside the idle class (relief.go).
//  5. The budget is split among pods (split.go), and their shares become their containers' quotas (quotas.go).
//
// The pool is the CPUs that BE work may run on. The room is what other work leaves of it below the target utilization.
// A quota binds if it is what holds a container back. Otherwise the kernel's priority does that.
package policy
