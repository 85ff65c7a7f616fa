//go:build linux

package main

import (
	"encoding/json"
	"os"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// scriptFile follows a script that is rewritten from time to time.
type scriptFile struct {
	path string
	last report.Script
}

// read returns the last whole script.
func (f *scriptFile) read() report.Script {
	var next report.Script
	if text, err := os.ReadFile(f.path); err == nil && json.Unmarshal(text, &next) == nil {
		f.last = next
	}
	return f.last
}

// inTurns returns a function that does the work in one side's turns, and sleeps through any other.
func inTurns(work func(), path string, side report.Side) func() {
	file := scriptFile{path: path}
	var ours report.Turn
	return func() {
		now := report.TurnAt(time.Now())
		if now != ours && file.read().Side(now) != side {
			sleepUntil((now + 1).Start())
			return
		}
		ours = now
		work()
	}
}
