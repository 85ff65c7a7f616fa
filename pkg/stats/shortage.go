package stats

import "gleaner.dev/gleaner/pkg/units"

// Shortage says that a BE pod has had far less CPU than it wants for a while, and why.
type Shortage struct {
	// Demand is its use and the time for which it was kept waiting. Both are 0 if only starvation shows it.
	Use    units.Millicores `json:"useMillicores"`
	Demand units.Millicores `json:"demandMillicores"`
	Cause  Cause            `json:"cause"`
}

// Cause is the reason for a shortage.
type Cause string

// The causes.
const (
	Suppressed     Cause = "suppress"
	ServiceSuffers Cause = "feedback"
	LoadUnknown    Cause = "load-unknown"
	NodeBusy       Cause = "node-busy"
	AtMaximum      Cause = "max-quota"
	BudgetShared   Cause = "shared"
)
