//go:build linux

package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

func loadCommand(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("load", flag.ExitOnError)
	target := flags.String("target", "", "the server, as HOST or HOST:PORT")
	rate := flags.Float64("rate", 100, "mean requests per second")
	duration := flags.Duration("for", 5*time.Second, "how long to send")
	timeout := flags.Duration("timeout", 2*time.Second, "a reply later than this is lost")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *target == "" || *rate <= 0 || *duration <= 0 || *timeout <= 0 {
		return errors.New("load needs -target, and -rate, -for and -timeout above zero")
	}
	if _, _, err := net.SplitHostPort(*target); err != nil {
		*target = net.JoinHostPort(*target, strconv.Itoa(report.Port))
	}
	result, err := load(ctx, *target, poissonSchedule(*rate, *duration), *timeout)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// poissonSchedule returns the times at which requests are due, counted from the start.
func poissonSchedule(perSecond float64, duration time.Duration) []time.Duration {
	var schedule []time.Duration
	for due := time.Duration(0); due < duration; due += time.Duration(rand.ExpFloat64() / perSecond * float64(time.Second)) {
		schedule = append(schedule, due)
	}
	return schedule
}

// load sends each request when it is due, whether or not earlier ones were answered.
func load(ctx context.Context, target string, schedule []time.Duration, timeout time.Duration) (report.Latency, error) {
	dialed, err := net.Dial("udp", target)
	if err != nil {
		return report.Latency{}, err
	}
	conn := dialed.(*net.UDPConn)
	defer func() { _ = conn.Close() }()
	start := time.Now()
	end := start.Add(schedule[len(schedule)-1] + timeout)
	if err := errors.Join(conn.SetReadBuffer(socketBuffer), conn.SetReadDeadline(end)); err != nil {
		return report.Latency{}, err
	}
	collected := make(chan []time.Duration, 1)
	go func() { collected <- collect(conn, start, schedule, timeout) }()

	message := make([]byte, messageSize)
	for sequence, due := range schedule {
		sleepUntil(start.Add(due))
		if ctx.Err() != nil {
			return report.Latency{}, errors.New("stopped before the load was sent")
		}
		binary.BigEndian.PutUint64(message, uint64(sequence))
		_, _ = conn.Write(message) // a request that can't be sent is counted as lost
	}
	return summarize(<-collected, timeout), nil
}

// sleepUntil asks the kernel directly, because Go's timers are up to a millisecond late.
func sleepUntil(due time.Time) {
	for wait := time.Until(due); wait > 0; wait = time.Until(due) {
		span := syscall.NsecToTimespec(int64(wait))
		_ = syscall.Nanosleep(&span, nil) // if interrupted, the loop sleeps the rest
	}
}

// collect returns each request's latency, which is the timeout for one that is lost.
func collect(conn *net.UDPConn, start time.Time, schedule []time.Duration, timeout time.Duration) []time.Duration {
	latencies := slices.Repeat([]time.Duration{timeout}, len(schedule))
	message := make([]byte, messageSize)
	for replies := 0; replies < len(schedule); {
		n, err := conn.Read(message)
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
			break
		}
		sequence := binary.BigEndian.Uint64(message)
		if err != nil || n != messageSize || sequence >= uint64(len(schedule)) {
			continue // a refused request, or a stray packet
		}
		latencies[sequence] = min(latencies[sequence], time.Since(start)-schedule[sequence])
		replies++
	}
	return latencies
}

func summarize(latencies []time.Duration, timeout time.Duration) report.Latency {
	slices.Sort(latencies)
	quantile := func(q float64) time.Duration {
		return latencies[int(math.Ceil(q*float64(len(latencies))))-1]
	}
	answered, _ := slices.BinarySearch(latencies, timeout)
	return report.Latency{
		P50: quantile(0.5), P99: quantile(0.99), P999: quantile(0.999),
		Sent: len(latencies), Lost: len(latencies) - answered,
	}
}
