//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// clientMemory is the size at which the client collects garbage, and no sooner.
const clientMemory = 48 << 20

// clientCommand loads a service in its own pod without a pause, as a script says, and writes a sample for each turn.
func clientCommand(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("client", flag.ExitOnError)
	path := flags.String("script", "", "the script's file")
	name := flags.String("name", "", "the client's name in the script")
	redis := flags.Int("redis", 0, "ask that many Redis servers, and not `workload serve`")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *path == "" || *name == "" {
		return errors.New("client needs -script and -name")
	}
	c, err := dial("127.0.0.1", *redis)
	if err != nil {
		return err
	}
	defer c.close()
	debug.SetMemoryLimit(clientMemory)

	var answers answerLog
	go c.receive(answers.note)
	sent := make(chan sentTurn, 2*report.Timeout/report.TurnLength)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		for turn := range sent {
			if err := turn.write(&answers, report.SampleFile(*path, *name, turn.turn)); err != nil {
				fail(err)
			}
		}
	}()
	defer close(sent)

	file, next := scriptFile{path: *path}, 0
	for turn := report.TurnAt(time.Now()) + 1; ctx.Err() == nil; turn++ {
		sleepUntil(turn.Start()) // Until then the script for this turn may change.
		script := file.read()
		rate := script.Rates[*name]
		if rate == 0 {
			continue
		}
		random := rand.New(rand.NewPCG(uint64(script.Cycle(turn)), uint64(crc32.ChecksumIEEE([]byte(*name)))))
		t := sentTurn{turn: turn, first: next, due: poissonSchedule(random, phase{rate, report.TurnLength})[1:]}
		t.counted = count(turn, script, *name)
		for _, due := range t.due {
			sleepUntil(turn.Start().Add(due))
			c.send(next)
			next++
		}
		sent <- t
	}
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// answerLog holds when the latest requests were answered, in nanoseconds since 1970.
type answerLog [1 << 20]atomic.Int64

func (l *answerLog) note(sequence int, at time.Time) { l[sequence%len(l)].Store(at.UnixNano()) }

// took takes an answer from before the request for one that an earlier request left.
func (l *answerLog) took(sequence int, due time.Time) time.Duration {
	if took := time.Duration(l[sequence%len(l)].Load() - due.UnixNano()); took > 0 {
		return min(took, report.Timeout)
	}
	return report.Timeout
}

// sentTurn is a turn whose answers may still be on their way.
type sentTurn struct {
	turn report.Turn
	// first is the sequence number of the first request, and due counts from the turn's start.
	first   int
	due     []time.Duration
	counted <-chan counted
}

func (t sentTurn) write(answers *answerLog, path string) error {
	sample := <-t.counted
	if sample.err != nil {
		return fmt.Errorf("read the counters: %w", sample.err)
	}
	time.Sleep(time.Until(report.Written(t.turn)))
	for i, due := range t.due {
		if due >= report.Settling {
			sample.Took = append(sample.Took, answers.took(t.first+i, t.turn.Start().Add(due)))
		}
	}
	text, err := json.Marshal(sample.Sample)
	return errors.Join(err, os.WriteFile(path, text, 0o644))
}

type counted struct {
	report.Sample
	err error
}

// count reads the counters around the measured part of a turn.
func count(turn report.Turn, script report.Script, name string) <-chan counted {
	// early keeps the first reading's own work out of the measured part.
	const early = 3 * time.Millisecond
	result := make(chan counted, 1)
	go func() {
		var c counted
		read := func(at time.Time) (reading report.Reading, waited time.Duration) {
			time.Sleep(time.Until(at))
			if name == script.Counter && c.err == nil {
				reading, c.err = takeReading(turn.Start(), script.Usage)
			}
			return reading, runQueueWait()
		}
		var before time.Duration
		c.From, before = read(turn.Start().Add(report.Settling - early))
		c.To, c.Waited = read((turn + 1).Start())
		c.Waited -= before
		result <- c
	}()
	return result
}

// runQueueWait adds up how long the container's threads have waited for a CPU.
func runQueueWait() (sum time.Duration) {
	files, _ := filepath.Glob("/proc/[0-9]*/task/*/schedstat") // The pattern is well formed.
	for _, file := range files {
		var ran, waited time.Duration
		text, _ := os.ReadFile(file) // A thread that has ended counts as none.
		if _, err := fmt.Sscan(string(text), &ran, &waited); err == nil {
			sum += waited
		}
	}
	return sum
}
