// Package ledger remembers what the kubelet had set, so that it can be given back.
//
// The ledger is a directory with one file a pod, and one for the weights of the QoS cgroups. Each
// is replaced by a rename and carries a format version and a checksum, so a crash loses nothing and
// damage costs one pod's record. Files are not synced: a reboot resets the cgroups as well.
package ledger
