// Package fleet runs the agent's real planner and memory policy on many nodes at once, against a seeded model of
// the scheduler, of services that come and go, and of an endless queue of Jobs.
//
// Its node is far coarser than that of package sim: time moves in steps of ten seconds, and there is no cache and no
// disk. [Run] plays a span and returns its [Outcome]. [Options.Watch] is given each record of each agent, for a replay.
// test/sim/README.md says what is modelled, and what is not.
package fleet
