package controller

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// Mode is what the agent does about BE pods.
type Mode string

// The modes.
const (
	// Enforce lets BE pods have what HP pods leave over.
	Enforce Mode = "enforce"
	// Observe releases every pod, and then only decides and reports.
	Observe Mode = "observe"
	// Suppress holds all BE work at the minimum.
	Suppress Mode = "suppress"
)

// ParseMode accepts a mode's name in any letter case.
func ParseMode(text string) (Mode, error) {
	switch mode := Mode(strings.ToLower(text)); mode {
	case Enforce, Observe, Suppress:
		return mode, nil
	}
	return "", fmt.Errorf("%q is not a mode: use enforce, observe or suppress", text)
}

// Settings are the operator's choices.
type Settings struct {
	Mode     Mode
	Interval time.Duration
	// StatsInterval is the time between two accounts of what containers and namespaces have got.
	StatsInterval time.Duration
	// Thresholds say what the slack of the services calls for. They are needed only with a signal.
	Thresholds verdict.Thresholds
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings {
	return Settings{
		Mode: Enforce, Interval: time.Second, StatsInterval: 10 * time.Second,
		Thresholds: verdict.DefaultThresholds(),
	}
}

// longestStep is how long anything urgent may have to wait for a tick, whatever the interval.
const longestStep = time.Second

// step divides the interval evenly.
func (s Settings) step() time.Duration {
	return s.Interval / ((s.Interval + longestStep - 1) / longestStep)
}

// Config connects a controller to a node. One that only releases needs just StateDir, Cgroups and Parts.
// Its functions are called on the loop's goroutine, and must not block.
type Config struct {
	Node string
	// StateDir holds the ledger.
	StateDir string
	Cgroups  *cgroups.Tree
	// Poll reads the cgroup tree anew at every tick, in place of having the kernel report changes.
	Poll bool
	Pods PodSource
	// Parts are opened on Host.
	Parts []resource.Descriptor
	Host  resource.Host
	// Settings is asked at least once a second.
	Settings func() Settings
	// Signal, if set, says how the QoS applications do.
	Signal func(now time.Time) verdict.Signal
	// Report gets each tick's record.
	Report func(*stats.Record)
	// Logger may be nil.
	Logger *slog.Logger
}

// PodSource knows the node's pods, as a [podtracker.Tracker] does once it has its first list.
type PodSource interface {
	Snapshot() podtracker.Snapshot
	Watch(context.Context) ([]podtracker.Pod, <-chan podtracker.Event)
}
