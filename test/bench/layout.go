package bench

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

const (
	// work is the CPU time of one RPC, and chore that of a daemon's piece of work.
	work, chore = 250 * time.Microsecond, 2 * time.Millisecond
	// usualRequest is what a pod requests in the simple placements. Three of them fit the node.
	usualRequest units.Percent = 30
)

// member is an HP pod of a case. Its amounts are shares of the node.
type member struct {
	name       string
	guaranteed bool
	request    units.Percent
	// load is what its client keeps it using. With none it sleeps.
	load units.Percent
	// measured is set for the services whose latency is reported.
	measured bool
	daemon   bool

	pod *rig.Pod
	// perRequest is the CPU time that one request costs the pod, its client included.
	perRequest time.Duration
}

// layout returns the HP pods, with a measured one first, and what batch work requests in all.
func (c Case) layout() (members []*member, batch units.Percent) {
	load := c.Load.peak()
	if c.Placement.typical() {
		return []*member{
			{name: "api", guaranteed: true, request: 35, load: load * 0.5, measured: true},
			{name: "web", request: 18, load: load * 0.28, measured: true},
			{name: "cache", request: 12, load: load * 0.22, measured: true},
			{name: "logs", request: 2.5, load: 0.5, daemon: true},
			{name: "exporter", request: 1, load: 0.25, daemon: true},
			{name: "proxy", load: 0.25, daemon: true}, // kubeadm's kube-proxy requests nothing
		}, 21
	}
	service := &member{name: "service", request: usualRequest, load: load, measured: true}
	if c.Placement.services() != Burstable && c.Placement != MixedBurstable {
		// The kubelet holds it to its request, which must cover the load.
		service.guaranteed, service.request = true, max(usualRequest, load+10)
	}
	rest := min(usualRequest, (96-service.request)/2)
	neighbour := &member{name: "neighbour", request: rest}
	switch c.Placement {
	case Mixed:
	case MixedAwake:
		neighbour.load = 3
	case MixedBurstable:
		neighbour.guaranteed, neighbour.load = true, rest*0.8
	default:
		return []*member{service}, rest
	}
	return []*member{service, neighbour}, rest
}
