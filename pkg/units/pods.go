package units

// Pods is a number of pods, or of a node's slots for them.
type Pods int64
