// Package sim runs the agent's real policies in a closed loop, against a seeded model of one node's kernel, kubelet and
// scheduler. It judges them by what is true in the model, and never by their own figures.
//
// A [Node] is the model. A story starts pods on it, lets time pass with [Node.Run], and reads the [Outcome].
// README.md says what is modelled, and what is not.
package sim
