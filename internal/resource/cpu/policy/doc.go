// Package policy decides how much CPU best-effort (BE) work gets.
//
// [Decide] is a pure function: an observation and the previous state go in, and a plan comes out.
// It does no I/O and reads no clock.
package policy
