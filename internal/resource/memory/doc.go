// Package memory is the part that keeps services from dying, or losing their cache, for BE pods' memory.
//
// It looks at the node as a whole at every tick, and between ticks as often as a service could use
// up the room that is left. It reads the BE pods one by one only when the whole has moved. Package
// policy decides; this one bounds pods' cgroups and kills.
package memory
