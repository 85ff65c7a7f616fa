//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// client speaks one service's protocol.
type client interface {
	// send does not wait for the reply. A request that cannot be sent is never answered.
	send(sequence int)
	// receive reports replies, from any goroutine, until the client is closed.
	receive(answered func(sequence int, at time.Time))
	close()
}

// phase is a stretch of load at one mean rate.
type phase struct {
	perSecond float64
	length    time.Duration
}

func parsePhase(text string) (phase, error) {
	rate, length, _ := strings.Cut(text, ":")
	perSecond, rateErr := strconv.ParseFloat(rate, 64)
	duration, lengthErr := time.ParseDuration(length)
	if rateErr != nil || lengthErr != nil || perSecond <= 0 || duration <= 0 {
		return phase{}, errors.New("write a rate and a duration above zero, such as 100:5s")
	}
	return phase{perSecond, duration}, nil
}

func loadCommand(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("load", flag.ExitOnError)
	target := flags.String("target", "", "the server, as HOST or HOST:PORT")
	redis := flags.Int("redis", 0, "ask that many Redis servers, on ports from the target's up, and not `workload serve`")
	rate := flags.Float64("rate", 100, "mean requests per second")
	duration := flags.Duration("for", 5*time.Second, "how long to send")
	timeout := flags.Duration("timeout", 2*time.Second, "a reply later than this is lost")
	traced := flags.Bool("trace", false, "print every request, and readings of the CPU counters")
	var later []phase
	flags.Func("then", "a further phase, as RATE:DURATION; may be repeated", func(text string) error {
		next, err := parsePhase(text)
		later = append(later, next)
		return err
	})
	var usageFiles []string
	flags.Func("usage", "a cpuacct.usage or v2 cpu.stat file to trace; may be repeated", func(path string) error {
		usageFiles = append(usageFiles, path)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *target == "" || *rate <= 0 || *duration <= 0 || *timeout <= 0 {
		return errors.New("load needs -target, and -rate, -for and -timeout above zero")
	}
	schedule := poissonSchedule(rand.New(rand.NewPCG(rand.Uint64(), 0)), append([]phase{{*rate, *duration}}, later...)...)
	c, err := dial(*target, *redis)
	if err != nil {
		return err
	}

	start := time.Now()
	readings := func() ([]report.Reading, error) { return nil, nil }
	if *traced {
		readings = readCounters(start, usageFiles)
	}
	trace, err := load(ctx, c, start, schedule, *timeout)
	if err != nil {
		return err
	}
	trace.Readings, err = readings()
	if err != nil {
		return fmt.Errorf("read the CPU counters: %w", err)
	}
	if *traced {
		return json.NewEncoder(os.Stdout).Encode(trace)
	}
	return json.NewEncoder(os.Stdout).Encode(report.Summarize(trace.Took, *timeout))
}

// dial connects to that many Redis servers, or with none to `workload serve`.
func dial(target string, redis int) (client, error) {
	// Neither a collection nor a wait for a free P may pass for the service's latency.
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(runtime.NumCPU() + 2)
	if redis > 0 {
		return dialRedis(target, redis)
	}
	return dialUDP(target)
}

// poissonSchedule returns the times at which requests are due, counted from the start. Each phase begins with one.
func poissonSchedule(random *rand.Rand, phases ...phase) []time.Duration {
	var schedule []time.Duration
	var begin time.Duration
	for _, p := range phases {
		gap := func() time.Duration { return time.Duration(random.ExpFloat64() / p.perSecond * float64(time.Second)) }
		for due := begin; due < begin+p.length; due += gap() {
			schedule = append(schedule, due)
		}
		begin += p.length
	}
	return schedule
}

// load sends each request when it is due, whether or not earlier ones were answered. It closes c.
func load(
	ctx context.Context, c client, start time.Time, schedule []time.Duration, timeout time.Duration,
) (report.Trace, error) {
	trace := report.Trace{Timeout: timeout, Due: schedule, Took: slices.Repeat([]time.Duration{timeout}, len(schedule))}
	replies := newTally(len(schedule))
	received := make(chan struct{})
	go func() {
		defer close(received)
		c.receive(func(sequence int, at time.Time) {
			if sequence >= 0 && sequence < len(schedule) {
				trace.Took[sequence] = min(trace.Took[sequence], at.Sub(start)-schedule[sequence])
				replies.add()
			}
		})
	}()
	defer func() { c.close(); <-received }()

	for sequence, due := range schedule {
		sleepUntil(start.Add(due))
		if ctx.Err() != nil {
			return report.Trace{}, errors.New("stopped before the load was sent")
		}
		c.send(sequence)
	}
	select {
	case <-replies.full:
	case <-time.After(time.Until(start.Add(schedule[len(schedule)-1] + timeout))):
	}
	return trace, nil
}

// tally closes full when it has counted to its end.
type tally struct {
	left atomic.Int64
	full chan struct{}
}

func newTally(end int) *tally {
	t := &tally{full: make(chan struct{})}
	t.left.Store(int64(end))
	return t
}

func (t *tally) add() {
	if t.left.Add(-1) == 0 {
		close(t.full)
	}
}

// sleepUntil asks the kernel directly, because Go's timers are up to a millisecond late.
func sleepUntil(due time.Time) {
	for wait := time.Until(due); wait > 0; wait = time.Until(due) {
		span := syscall.NsecToTimespec(int64(wait))
		_ = syscall.Nanosleep(&span, nil) // if interrupted, the loop sleeps the rest
	}
}
