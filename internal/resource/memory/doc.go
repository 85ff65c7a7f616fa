// Package memory is the part that keeps services from dying, or losing their cache, for BE pods' memory.
//
// It looks at the node as a whole at every tick, and between ticks as often as a service could use up the
// room that is left. Those looks run beside the loop, so that no other part can delay one. Package policy
// decides; this one bounds pods' cgroups, asks for cache and kills.
package memory
