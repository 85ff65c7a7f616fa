package units

import "math"

// PIDs is a number of process ids. Each thread takes one.
type PIDs int64

// NoPIDLimit stands for the kernel's "max".
const NoPIDLimit PIDs = math.MaxInt64
