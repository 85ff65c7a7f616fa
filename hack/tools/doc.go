// Package tools installs the programs that the tests need into a cache folder.
//
// Each [Tool] lists the sources it can come from, and the first that works is used. Nothing outside
// the cache folder is installed or changed, but for the download caches of Go and conda.
package tools
