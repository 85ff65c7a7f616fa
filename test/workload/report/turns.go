package report

import (
	"fmt"
	"path"
	"time"
)

const (
	// TurnLength is how long one side of a comparison runs before the next.
	TurnLength = 400 * time.Millisecond
	// Settling is the start of a turn, which is not measured. It is one CFS period, after which a
	// quota acts as it would on work that had never paused.
	Settling = 100 * time.Millisecond
	// Timeout is when a scripted request counts as lost, and the latency that it counts with.
	Timeout = time.Second
)

// Turn numbers the turns since 1970. So all programs on a node agree on it by the clock alone.
type Turn int64

// TurnAt returns the turn that a time falls in.
func TurnAt(t time.Time) Turn { return Turn(t.UnixNano() / int64(TurnLength)) }

// Start returns when the turn begins.
func (t Turn) Start() time.Time { return time.Unix(0, int64(t)*int64(TurnLength)) }

// Side names what runs beside the services in a turn.
type Side string

// Script tells the programs that were started with -script what to do. They read it at each turn.
type Script struct {
	// Sides take turns. One turn of each is a cycle, and all turns of a cycle get the same requests.
	Sides []Side `json:"sides"`
	// Rates holds each client's mean requests a second, by its name.
	Rates map[string]float64 `json:"rates"`
	// Usage lists the files with CPU time that the client called Counter reads.
	Usage   []string `json:"usage"`
	Counter string   `json:"counter"`
}

// Side returns whose turn it is.
func (s Script) Side(t Turn) Side {
	if len(s.Sides) == 0 {
		return ""
	}
	return s.Sides[int64(t)%int64(len(s.Sides))]
}

// Cycle returns the first turn of the cycle that t is in.
func (s Script) Cycle(t Turn) Turn { return t - t%Turn(max(len(s.Sides), 1)) }

// Sample is what one client saw in the measured part of one turn.
type Sample struct {
	// Took holds the latency of each request.
	Took []time.Duration `json:"took_ns"`
	// Waited is how long the threads of the client's container were ready to run, and did not.
	Waited time.Duration `json:"waited_ns"`
	// From and To are set by the script's Counter.
	From Reading `json:"from"`
	To   Reading `json:"to"`
}

// Written returns when clients write a turn's sample: once all its requests are answered or lost, and
// in a later turn's settling time, so that this work is not measured.
func Written(t Turn) time.Time { return (t + 2 + Turn(Timeout/TurnLength)).Start() }

// SampleFile returns where a client puts a sample: beside the script.
func SampleFile(script, client string, t Turn) string {
	return path.Join(path.Dir(script), fmt.Sprintf("%s-%d.json", client, t))
}
