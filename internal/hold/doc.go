// Package hold is the one way in which the agent changes a node.
//
// A [Value] is one setting of one cgroup. It is remembered before it is first changed, written only
// on a difference, repaired when another writer changes it, and given back. What is remembered goes
// into a [Record] of the ledger. The [Holder] has the node's lock, counts every write, and lets
// nothing be held while it only observes.
//
// The ledger is a directory with a file for each record. Each is replaced by a rename and carries a
// format version and a checksum, so a crash loses nothing and damage costs one record. Files are not
// synced: a reboot resets the cgroups as well.
package hold
