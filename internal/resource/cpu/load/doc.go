// Package load measures how busy each CPU of the node is, from /proc/stat.
package load
