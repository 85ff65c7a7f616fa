// Package release makes what is shipped: the manifest that the chart renders, and the files of `make dist`.
package release
