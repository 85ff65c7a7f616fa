// Package podtracker follows a set of pods, usually those of one node, and says of each whether it
// is best-effort (BE) or high-priority (HP).
//
// A [Tracker] holds one watch and keeps only the fields of [Pod]. Read it with [Tracker.Snapshot],
// or follow it with [Tracker.Subscribe]. Pods that have finished drop out.
//
// [Tracker.Members] and [Tracker.WatchMembers] give the pods that are ready to serve, and
// [Tracker.WaitReady] waits for pods by name.
package podtracker
