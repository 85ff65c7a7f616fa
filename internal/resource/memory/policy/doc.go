// Package policy decides about memory, by pure functions.
//
// Two figures say how short the node is. Headroom is what pods can still take before the kernel must
// kill. Spare is headroom less the cache that services are using: when that runs out they lose
// their cache, or the kubelet, which counts it as used, evicts. Every line is a part of the target, so
// that one setting moves them all.
package policy
