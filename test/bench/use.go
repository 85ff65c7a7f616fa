package bench

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/workload/report"
)

// Cores is CPU time per unit of time.
type Cores float64

// Use is where the node's CPU went.
type Use struct {
	// HP is the use of the services and the other HP pods, and BE that of all other pods.
	HP   Cores `json:"hp_cores"`
	BE   Cores `json:"be_cores"`
	Idle Cores `json:"idle_cores"`
	// Busy is the node's utilisation.
	Busy units.Percent `json:"busy_percent"`
}

// useOver adds up samples whose first counter is that of all pods, and the others those of the HP pods.
func useOver(samples []report.Sample) Use {
	var elapsed, pods, hp, busy, idle time.Duration
	for _, s := range samples {
		elapsed, busy, idle = elapsed+s.To.At-s.From.At, busy+s.To.Busy-s.From.Busy, idle+s.To.Idle-s.From.Idle
		pods += s.To.Used[0] - s.From.Used[0]
		for i := 1; i < len(s.To.Used); i++ {
			hp += s.To.Used[i] - s.From.Used[i]
		}
	}
	cores := func(d time.Duration) Cores { return Cores(d) / Cores(max(elapsed, 1)) }
	return Use{
		HP:   cores(hp),
		BE:   cores(max(pods-hp, 0)),
		Idle: cores(idle),
		Busy: 100 * units.Percent(busy) / units.Percent(max(busy+idle, 1)),
	}
}

// Reclaimed is batch work's share of the CPU that HP pods and the node's own daemons leave.
func (u Use) Reclaimed() units.Percent { return 100 * units.Percent(u.BE/max(u.BE+u.Idle, 0.01)) }
