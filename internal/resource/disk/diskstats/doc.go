// Package diskstats declares the figures of the part for disks, and judges and words them as its report.
package diskstats
