package e2e

import (
	"context"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/nodetest"
	"gleaner.dev/gleaner/test/rig"
)

// full is set by the build tag of that name, which adds the slow scenarios.
var full bool

// nodesAtOnce is the default of -parallel. A node mostly waits, so two cores serve this many.
const nodesAtOnce = "8"

func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", nodesAtOnce); err != nil {
		panic(err)
	}
	m.Run()
	summary.print(os.Stdout)
}

// A scenario is one story on a node. Those that use the DaemonSet stand together, so that it is deployed few times.
type scenario struct {
	name string
	run  func(*rig.Rig)
	// slow is set if only a full run has it.
	slow bool
	// process is set if the scenario starts its own agents, and so needs the DaemonSet gone.
	process bool
}

// runAlone boots a node that has the machine to itself, and runs the scenarios in order.
func runAlone(t *testing.T, options node.Options, scenarios []scenario) {
	run(t, options, selected(t, scenarios))
}

// runBeside is runAlone for a node that shares the machine with others. Go starts it once all that run alone are done.
func runBeside(t *testing.T, options node.Options, scenarios []scenario) {
	scenarios = selected(t, scenarios)
	t.Parallel()
	options.OwnLoad = options.Kind != node.ControlPlane
	run(t, options, scenarios)
}

func selected(t *testing.T, scenarios []scenario) []scenario {
	scenarios = slices.DeleteFunc(scenarios, func(s scenario) bool { return s.slow && !full })
	if len(scenarios) == 0 {
		t.Fatal("all of its scenarios are slow, so it belongs behind the build tag full")
	}
	return scenarios
}

func run(t *testing.T, options node.Options, scenarios []scenario) {
	booting := time.Now()
	// Clean-ups talk to the node, and a test's own context ends before they run.
	base := rig.New(context.Background(), t, nodetest.Start(t, options))
	summary.took(t.Name()+" (boot)", time.Since(booting))
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			r := base.For(summary.follow(t))
			if s.process {
				r.Undeploy()
			}
			s.run(r)
		})
	}
}
