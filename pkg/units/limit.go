package units

// IOPSLimit is the most requests a second that may be made, or -1 for no limit.
type IOPSLimit float64
