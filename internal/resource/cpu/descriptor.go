package cpu

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/load"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/units"
)

// Descriptor describes the part for CPU.
var Descriptor = resource.Descriptor{
	Name:     "cpu",
	Settings: func() setting.Group { return new(Settings) },
	Check:    checkMachine,
	Open: func(host resource.Host, node resource.Node) (resource.Part, error) {
		settings := func() Settings { return *setting.Find[*Settings](host.Settings()) }
		options := Options{Settings: settings, Kubelet: host.Kubelet, Runtime: host.Runtime}
		if host.ProcMount != "" {
			sensor, err := load.New(host.ProcMount, load.IsolatedFile, time.Now())
			if err != nil {
				return nil, fmt.Errorf("read the node's load: %w", err)
			}
			options.Load = sensor
		}
		return options.Open(node)
	},
}

// Options connect the part to a node. One that only releases needs no Load or Kubelet.
type Options struct {
	// Settings and Kubelet, which returns a version such as "v1.34.3", are asked often and must not block.
	Settings func() Settings
	Kubelet  func() string
	Load     LoadSensor
	// Runtime is nil on a node without a runtime socket.
	Runtime runtimes.Runtime
}

// LoadSensor measures the node.
type LoadSensor interface {
	// Sample returns each CPU's load since the last call, or an error if that is unknown.
	Sample(now time.Time) ([]units.Load, error)
	// CPUs returns how many CPUs are online.
	CPUs() int
}
