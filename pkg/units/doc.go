// Package units holds the types in which Gleaner counts, so that no figure is a bare number.
package units
