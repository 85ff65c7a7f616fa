// Package cli is the gleaner command line.
package cli
