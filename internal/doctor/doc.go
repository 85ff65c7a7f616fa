// Package doctor checks whether Gleaner can work on a node or in a cluster. It changes nothing.
package doctor
