// Package policy decides which best-effort (BE) pods to confine, evict or kill for memory, and whose cache to
// reclaim. It reads and writes nothing.
//
// Each time that its caller reads the node's memory, which is called a look, it does this:
//
//  1. It advances the [Exit] of each pod that is being killed.
//  2. It reads the node and the pods, and calls [Decide] with the state of the last plan.
//  3. It kills the plan's victims, and gives each BE pod the bound that [Bounds.For] returns.
//  4. Unless it is still reclaiming, it calls [CacheChooser.Choose], and reclaims the cache that this names.
//  5. It looks again after the plan's Wait, or at the next tick if that is sooner.
//
// Start with the table in thresholds.go, which says when a pod is confined, evicted or killed. Every threshold is a
// share of the target, so that one setting moves them all.
//
// These words have one meaning throughout:
//
//   - A cgroup holds all that is charged to it, less the page cache that the kernel can drop.
//   - The headroom is what pods can still take before the kernel must kill one, and the target is the headroom to keep.
//   - A bound is memory.high on cgroup v2, where it slows a pod, and the pod's limit on v1, where it kills.
//   - A refault is a read of a page that was dropped from the cache. It shows that the page was in use.
package policy
