package bench

import (
	"fmt"
	"math"
	"slices"
)

// Confidence is the chance that an interval holds the true value.
type Confidence float64

const (
	// reported is the confidence of all intervals that are shown, and of verdicts.
	reported Confidence = 0.95
	// sure is asked of an interval that ends a comparison early, or fails a run. One of many looks at
	// a 95% interval would too often decide by chance.
	sure Confidence = 0.995
)

// trimmed is the share of the values that a mean leaves out at each end. A stall of the machine falls
// on one turn, and would else double the width of an interval.
const trimmed = 0.1

// Ratio is the trimmed geometric mean of the ratios within some pairs.
type Ratio struct {
	// Log is the mean of their logarithms, and Error its standard error.
	Log   float64 `json:"log"`
	Error float64 `json:"log_error"`
	// Pairs counts those that were not trimmed.
	Pairs int `json:"pairs"`
}

// ratioOf needs two pairs or more, of values above zero.
func ratioOf(over, under []float64) Ratio {
	ratios := make([]float64, len(over))
	for i := range over {
		ratios[i] = over[i] / under[i]
	}
	return meanOf(ratios)
}

// meanOf takes the error from the winsorised values, in which the trimmed ones count as the last that are kept.
func meanOf(values []float64) Ratio {
	sorted, cut := slices.Sorted(slices.Values(values)), int(trimmed*float64(len(values)))
	kept := sorted[cut : len(sorted)-cut]
	r, n := Ratio{Pairs: len(kept)}, float64(len(kept))
	for _, each := range kept {
		r.Log += math.Log(each) / n
	}
	var sum, squares float64
	for _, each := range sorted {
		off := math.Log(min(max(each, kept[0]), kept[len(kept)-1])) - r.Log
		sum, squares = sum+off, squares+off*off
	}
	r.Error = math.Sqrt(max(squares-sum*sum/float64(len(sorted)), 0) / (n - 1) / n)
	return r
}

// over divides one ratio by another that was measured apart from it.
func (r Ratio) over(other Ratio) Ratio {
	return Ratio{r.Log - other.Log, math.Hypot(r.Error, other.Error), min(r.Pairs, other.Pairs)}
}

func (r Ratio) value() float64 { return math.Exp(r.Log) }

// interval is Student's, with his t from the first two terms of its series in the normal quantile.
func (r Ratio) interval(c Confidence) (low, high float64) {
	z, freedom := math.Sqrt2*math.Erfinv(float64(c)), float64(r.Pairs-1)
	t := z + (z*z*z+z)/(4*freedom) + (5*math.Pow(z, 5)+16*z*z*z+3*z)/(96*freedom*freedom)
	return math.Exp(r.Log - t*r.Error), math.Exp(r.Log + t*r.Error)
}

// atMost says whether the whole interval is on one side of a bound.
func (r Ratio) atMost(bound float64, c Confidence) Outcome {
	switch low, high := r.interval(c); {
	case high <= bound:
		return Met
	case low > bound:
		return Missed
	}
	return Undecided
}

func (r Ratio) String() string {
	low, high := r.interval(reported)
	return fmt.Sprintf("%s (%s–%s)", short(r.value()), short(low), short(high))
}
