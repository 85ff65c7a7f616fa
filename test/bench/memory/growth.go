package memory

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const (
	// Filled is the share of allocatable memory that BE pods hold before a service grows.
	Filled units.Percent = 85
	// overhead is a little less than what a pod of the workload holds besides its heap.
	overhead = 2 * units.MiB
)

// Case is one way in which a service grows.
type Case struct {
	// Rate is for each second, and 0 for as fast as all CPUs can fault.
	Rate units.Bytes `json:"rate"`
	// Pods is the number of BE pods that fill the node.
	Pods int `json:"pods"`
	// Busy adds a second service that wants every CPU, and has the BE pods spin.
	Busy bool `json:"busy"`
	// Huge has the service fault in transparent huge pages, which is several times as fast.
	Huge bool `json:"huge"`
}

// Cases lists them all.
func Cases() (cases []Case) {
	for _, busy := range []bool{false, true} {
		for _, pods := range []int{1, 20} {
			for _, rate := range []units.Bytes{0, 400 * units.MiB, 50 * units.MiB} {
				cases = append(cases, Case{Rate: rate, Pods: pods, Busy: busy})
			}
		}
	}
	return append(cases, Case{Pods: 1, Huge: true}, Case{Pods: 20, Huge: true})
}

func (c Case) String() string {
	rate, cpu := "flat out", "idle"
	if c.Rate > 0 {
		rate = c.Rate.String() + "/s"
	}
	if c.Huge {
		rate += " in huge pages"
	}
	if c.Busy {
		cpu = "full"
	}
	return fmt.Sprintf("%s, %d BE, CPU %s", rate, c.Pods, cpu)
}

// Trial is one growth of the service.
type Trial struct {
	// Survived is false if either service was killed or evicted.
	Survived bool `json:"survived"`
	// Rate is the one that it reached.
	Rate units.Bytes `json:"rate"`
	// Needed is what BE work had to give up for it, Lost what it did, and Pod the size of one of its pods.
	Needed units.Bytes `json:"needed"`
	Lost   units.Bytes `json:"lost"`
	Pod    units.Bytes `json:"pod"`
	// Least is the lowest that free memory in kubepods was, or 0 where the kernel keeps no peak that can be reset.
	Least units.Bytes `json:"least"`
}

// Stage is a node with a service, which BE pods fill.
type Stage struct {
	r           *rig.Rig
	Allocatable units.Bytes
	Filled      units.Percent
	Service     *rig.Holder
	BE          []*rig.Holder
	// Shape, if set, changes each BE pod before it is made.
	Shape func(rig.Spec)

	last    Case
	died    bool
	spinner *rig.Pod
}

// NewStage makes no pod yet.
func NewStage(r *rig.Rig, allocatable units.Bytes) *Stage {
	s := &Stage{r: r, Allocatable: allocatable, Filled: Filled}
	if r.Kind == node.Virtual { // The pods' own overhead is a larger share of a small node.
		s.Filled = 80
	}
	return s
}

// Growth is by how much the service grows: to three times its request.
func (s *Stage) Growth() units.Bytes { return s.Allocatable / 3 }

// Fill replaces the pods that have died, and brings the node to Filled.
func (s *Stage) Fill(c Case) {
	r := s.r
	r.Helper()
	s.signalSpinner("STOP") // Pods would take minutes to fill their memory beside it.
	var dead []*rig.Pod
	s.BE = slices.DeleteFunc(s.BE, func(h *rig.Holder) bool {
		gone := c.Pods != s.last.Pods || c.Busy != s.last.Busy || !s.Alive(h)
		if gone {
			dead = append(dead, h.Pod)
		}
		return gone
	})
	if s.died || s.Service != nil && c.Huge != s.last.Huge {
		dead, s.Service, s.died = append(dead, s.Service.Pod), nil, false
	} else if s.Service != nil {
		r.Must(s.Service.Hold(0, 0))
	}
	r.Remove(dead...)
	s.last = c
	if s.Service == nil {
		request := s.Growth() / 3 / units.MiB * units.MiB
		service := rig.Holding("service", 0, fmt.Sprint("-huge=", c.Huge))
		s.Service = r.StartHolders(service.CPU(units.Core/2, 0).Memory(request, 0))[0]
	}
	if c.Busy && s.spinner == nil {
		s.spinner = r.Start(rig.NewPod("spinner", "spin").CPU(units.Core, 0))
		s.spinner.Signal("STOP")
	}
	s.BE = append(s.BE, r.StartHolders(slices.Repeat([]rig.Spec{s.bePod(c)}, c.Pods-len(s.BE))...)...)
	if c.Busy {
		s.spinner.Signal("CONT")
		time.Sleep(6 * time.Second) // An agent gives the BE pods their quotas meanwhile.
	}
}

// signalSpinner signals the second service, or removes it if the kubelet has evicted it.
func (s *Stage) signalSpinner(signal string) {
	switch {
	case s.spinnerIsGone():
		s.r.Remove(s.spinner)
		s.spinner = nil
	case s.spinner != nil:
		s.spinner.Signal(signal)
	}
}

func (s *Stage) spinnerIsGone() bool { return s.spinner != nil && s.r.MemoryTotal(s.spinner.Dir) == 0 }

// bePod requests most of what it holds, as far as that fits beside the service's request.
func (s *Stage) bePod(c Case) rig.Spec {
	size := s.Allocatable.Share(s.Filled)/units.Bytes(c.Pods) - overhead
	spec := rig.Holding("batch", size, fmt.Sprint("-spin=", c.Busy)).BE().Memory(size*9/10/units.MiB*units.MiB, 0)
	if s.Shape != nil {
		s.Shape(spec)
	}
	return spec
}

// Alive reports whether a BE pod still has its heap. One that is starved of CPU would not answer.
func (s *Stage) Alive(h *rig.Holder) bool {
	return s.heldIn(h.Dir) > s.Allocatable.Share(s.Filled)/units.Bytes(s.last.Pods)/2
}

// Grow has the service grow, and stay so for a while. It needs neither the API server nor the runtime.
func (s *Stage) Grow(stay time.Duration) Trial {
	r := s.r
	before, peakFile := s.held(), "memory.max_usage_in_bytes"
	trial := Trial{Pod: before / units.Bytes(len(s.BE)), Needed: s.Growth() - (s.Allocatable - s.heldIn(r.Kubepods))}
	hasPeak := !r.V2 && r.WriteFile(r.Ctx, r.MemoryFile(r.Kubepods, peakFile), []byte("0")) == nil
	began := time.Now()
	err := s.Service.Hold(s.Growth(), s.last.Rate)
	trial.Rate = units.Bytes(float64(s.Growth()) / time.Since(began).Seconds())
	time.Sleep(stay)
	trial.Survived, trial.Lost = err == nil && s.Service.Answers() == nil && !s.spinnerIsGone(), max(before-s.held(), 0)
	s.died = !trial.Survived
	if hasPeak {
		peak, err := r.MemoryValue(r.Kubepods, peakFile)
		limit, _ := r.MemoryValue(r.Kubepods, "memory.limit_in_bytes")
		r.Must(err)
		trial.Least = limit - peak
	}
	return trial
}

// held returns the memory of the BE pods.
func (s *Stage) held() (sum units.Bytes) {
	for _, h := range s.BE {
		sum += s.heldIn(h.Dir)
	}
	return sum
}

// heldIn returns a cgroup's memory without its cache.
func (s *Stage) heldIn(dir string) units.Bytes {
	return s.r.MemoryTotal(dir) - s.r.Cache(dir)
}

// Clear removes every pod of the stage.
func (s *Stage) Clear() {
	var pods []*rig.Pod
	for _, h := range append(s.BE, s.Service) {
		if h != nil {
			pods = append(pods, h.Pod)
		}
	}
	s.signalSpinner("CONT")
	if s.spinner != nil {
		pods = append(pods, s.spinner)
	}
	s.r.Remove(pods...)
	s.BE, s.Service, s.spinner, s.died = nil, nil, nil, false
}
