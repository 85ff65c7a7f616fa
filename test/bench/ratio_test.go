package bench

import (
	"math"
	"math/rand/v2"
	"testing"
)

// drawn is a ratio over pairs whose truth is known, on a machine that drifts and now and then stalls.
func drawn(r *rand.Rand, truth float64, pairs int) Ratio {
	var over, under []float64
	noisy := func(value float64) float64 {
		if r.IntN(50) == 0 {
			value *= 30
		}
		return value * math.Exp(0.25*r.NormFloat64())
	}
	for range pairs {
		drift := 1 + 2*r.Float64()
		over, under = append(over, noisy(truth*drift)), append(under, noisy(drift))
	}
	return ratioOf(over, under)
}

func TestAnIntervalHoldsTheTruthAsOftenAsItSays(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, pairs := range []int{12, 36, 100} {
		held := 0
		for range 4000 {
			if low, high := drawn(r, 1.3, pairs).interval(reported); low <= 1.3 && high >= 1.3 {
				held++
			}
		}
		if held < 3740 || held > 3880 {
			t.Errorf("with %d pairs, %d of 4000 intervals hold the truth", pairs, held)
		}
	}
}

func TestLookingOftenSeldomDecidesByChance(t *testing.T) {
	const runs = 2000
	decided := 0
	for run := range uint64(runs) {
		for pairs := 12; pairs <= 96; pairs += 12 { // The same seed gives the same first pairs.
			if drawn(rand.New(rand.NewPCG(run, 0)), latencyBound, pairs).atMost(latencyBound, sure) != Undecided {
				decided++
				break
			}
		}
	}
	if decided > runs/20 {
		t.Errorf("%d of %d runs decided a ratio that is on the bound", decided, runs)
	}
}

func TestStallsDoNotHideATenth(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	seen := 0
	for range 100 {
		if drawn(r, resolution, 200).atMost(1, reported) == Missed {
			seen++
		}
	}
	if seen < 85 {
		t.Errorf("a tenth was seen in %d of 100 runs", seen)
	}
}
