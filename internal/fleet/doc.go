// Package fleet asks agents for their status: the one on this machine, or a cluster's by port-forward.
package fleet
