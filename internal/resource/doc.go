// Package resource says what the loop and the parts know of each other. Each folder below it is the
// part for one resource. A part imports no other part, and none imports the loop.
package resource
