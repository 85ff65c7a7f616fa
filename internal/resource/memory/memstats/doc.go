// Package memstats declares the figures of the part for memory, and judges and words them as its report.
package memstats
