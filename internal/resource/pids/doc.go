// Package pids keeps BE pods from using up the node's process ids.
//
// It sets pids.max on each BE pod that the kubelet has given no limit.
// It ends no process: a fork beyond the limit fails.
package pids
