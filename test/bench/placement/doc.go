// Package placement measures what a queue of Jobs gets of a node that is booked out, and what the rewrite costs.
package placement
