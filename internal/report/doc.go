// Package report adds the agents' figures up for a fleet: what can be reclaimed, and what BE work has got.
package report
