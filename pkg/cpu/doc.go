// Package cpu holds the units in which Gleaner counts processor time.
package cpu
