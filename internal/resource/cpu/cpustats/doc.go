// Package cpustats judges and words the figures of the part for CPU as its report.
// The figures themselves are [stats.CPU], since the released formats have them among the loop's own.
package cpustats
