package fleet

import (
	"math"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// Services request about booked of each pool's CPU and memory, in about serviceSlots of its pod slots.
	booked, serviceSlots units.Percent = 70, 30
	// One in pinnedOneIn has a local volume, and so comes back on the same node.
	pinnedOneIn  = 10
	serviceGrace = 30 * time.Second
)

// service is one replica, which outlasts its pods.
type service struct {
	pool   int
	cpu    units.Millicores
	memory units.Bytes
	// load is the share of its CPU request that it uses on average, and heap that of its memory request.
	load, heap float64
	// pinned is set if it must stay on home, once it has one.
	pinned bool
	home   *node
	// lasts is set for a replica that an autoscaler has added.
	lasts time.Duration
	// Until these times it uses all the CPU that it requests, and half as much memory again as it requests.
	cpuBurst, memoryBurst time.Duration
}

func (f *fleet) deployServices(pool int) {
	for range int(float64(len(f.pools[pool])) * float64(Pools[pool].Pods) * float64(serviceSlots) / 100) {
		f.createPodOf(f.newService(pool))
	}
}

func (f *fleet) newService(pool int) *service {
	size := Pools[pool]
	usual := 100 * booked / (serviceSlots * units.Percent(size.Pods))
	share := func() units.Percent { return usual * between[units.Percent](f, 0.4, 2) }
	return &service{
		pool: pool, cpu: share().Of(size.CPU), memory: size.Memory.Share(share()),
		load: between(f, 0.15, 0.7), heap: between(f, 0.4, 0.9), pinned: f.oneIn(pinnedOneIn),
	}
}

func (f *fleet) createPodOf(s *service) {
	p := f.newPod("shop", podtracker.HP)
	p.service = s
	p.object.Request, p.object.MemoryRequest = s.cpu, s.memory
	p.growsFor = between(f, 10*time.Second, 3*time.Minute)
	f.waiting = append(f.waiting, p)
}

// sun goes from -1 at midnight to 1 at noon.
func sun(now time.Duration) float64 { return -math.Cos(2 * math.Pi * now.Hours() / 24) }

// demand returns what a replica uses once it has grown. CPU swings by half over the day, and memory by a tenth.
func (s *service) demand(now time.Duration, sun float64) (units.Millicores, units.Bytes) {
	cpu := units.Millicores(float64(s.cpu) * s.load * (1 + sun/2))
	memory := s.memory.Times(s.heap * (1 + sun/10))
	if now < s.cpuBurst {
		cpu = max(cpu, s.cpu)
	}
	if now < s.memoryBurst {
		memory = s.memory.Times(1.5)
	}
	return cpu, memory
}

// replace ends a service's pod. A Deployment makes the next at once, and a StatefulSet when the last has gone.
func (n *node) replace(p *pod) {
	n.terminate(p, serviceGrace)
	if !p.service.pinned && p.service.lasts == 0 {
		n.createPodOf(p.service)
	}
}

// anyService returns nil if the node has none that stays.
func (n *node) anyService() *pod {
	staying := slices.DeleteFunc(slices.Clone(n.pods), func(p *pod) bool {
		return p.service == nil || p.object.Terminating
	})
	if len(staying) == 0 {
		return nil
	}
	return pick(n.fleet, staying)
}
