// Package policy decides about memory. It reads and writes nothing.
//
// At each look its caller does this:
//
//  1. It advances the [Exit] of each pod that is being killed.
//  2. It reads the node and the pods, and calls [Decide] with the state of the last plan.
//  3. It kills the plan's victims, and gives each BE pod what [Bounds.For] returns.
//  4. Unless it is still reclaiming, it calls [Ask], and reclaims the cache that this names.
//  5. It looks again after the plan's Wait, or at the next tick if that is sooner.
//
// The table in lines.go says when a pod is confined, evicted or killed. Every line is a share of the
// target, so that one setting moves them all.
package policy
