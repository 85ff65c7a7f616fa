// Package controller is the agent's loop: ticks, events, modes and release. It knows parts, and no resource.
//
// One goroutine runs every part, so that none needs a lock. What is slow runs elsewhere, and hands its
// result back as a task. A tick lets each part observe, decide and apply, and passes their reports on.
// Between ticks, an event reaches the parts with the one pod that it is about.
package controller
