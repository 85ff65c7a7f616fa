package congestion

import (
	"math"
	"time"
)

const (
	// leastSuspicion is what a service's suspicion must reach for a cut, while nothing is in doubt.
	// A wait of three times the usual does so at once.
	leastSuspicion Harm = 1
	// Each cut doubles that threshold, unless evidence follows, and it halves again in doubtHalves.
	// So there is about one needless cut in that time, which costs BE pods two or three seconds.
	doubtHalves = time.Minute
	// One service can raise its own threshold further than that of all the others.
	mostOwnDoubt, mostCommonDoubt doubt = 6, 3
)

// harmByChance is clearHarm for one service. The more there are that wait noticeably, the worse is the worst of them.
// In the simulation, that of a hundred seemed to wait four times as long as usual.
func harmByChance(services []*Service) Harm {
	waiting := 0
	for _, s := range services {
		if s.Share >= leastUsual {
			waiting++
		}
	}
	return clearHarm + Harm(math.Log10(float64(max(waiting, 1))))
}

// doubt is how many times the threshold for a cut has been doubled.
type doubt float64

func (d *doubt) fade(elapsed time.Duration) {
	*d = max(*d-doubt(elapsed.Seconds()/doubtHalves.Seconds()), 0)
}

func (d *doubt) add(most doubt) { *d = min(*d+1, most) }

func (d doubt) threshold() Harm { return leastSuspicion * Harm(math.Exp2(float64(d))) }
