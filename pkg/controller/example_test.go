package controller_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// oneJob stands in for a [podtracker.Tracker].
type oneJob struct{}

func (oneJob) Snapshot() podtracker.Snapshot {
	return podtracker.Snapshot{BE: 1, Pods: []podtracker.Pod{
		{Name: "job", CgroupID: "1234", QoS: corev1.PodQOSBestEffort, Class: podtracker.BE},
	}}
}

func (j oneJob) Watch(context.Context) ([]podtracker.Pod, <-chan podtracker.Event) {
	return j.Snapshot().Pods, nil
}

// quietCPU is a node with one CPU and nothing to do.
type quietCPU struct{}

func (quietCPU) Sample(time.Time) ([]units.Load, error) { return []units.Load{{}}, nil }
func (quietCPU) CPUs() int                              { return 1 }

func openCPU(_ resource.Host, node resource.Node) (resource.Part, error) {
	return cpu.Options{Settings: cpu.DefaultSettings, Load: quietCPU{}}.Open(node)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A controller holds a pod back for one tick, and releases it. Plain files stand in for /sys/fs/cgroup.
func Example() {
	dir, err := os.MkdirTemp("", "gleaner")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	sandbox := "kubepods/besteffort/pod1234/" + strings.Repeat("f", 64)
	check(os.CopyFS(dir, fstest.MapFS{
		"cgroup.controllers":                     {},
		"kubepods/cpu.idle":                      {Data: []byte("0")},
		"kubepods/cpu.weight":                    {Data: []byte("39")},
		"kubepods/besteffort/pod1234/cpu.idle":   {Data: []byte("0")},
		"kubepods/besteffort/pod1234/cpu.weight": {Data: []byte("1")},
		sandbox + "/cpu.weight":                  {Data: []byte("1")},
	}))
	tree, err := cgroups.Open(dir)
	check(err)

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c, err := controller.Open(ctx, controller.Config{
		StateDir: dir, Cgroups: tree, Pods: oneJob{},
		Parts: []resource.Descriptor{{Name: "cpu", Open: openCPU}},
		Settings: func() controller.Settings {
			return controller.Settings{Mode: controller.Enforce, Interval: 10 * time.Millisecond}
		},
		Report: func(*stats.Record) { stop() },
	})
	check(err)
	defer c.Close()

	showIdle := func() {
		idle, err := os.ReadFile(filepath.Join(dir, "kubepods/besteffort/pod1234/cpu.idle"))
		check(err)
		fmt.Printf("cpu.idle: %s\n", idle)
	}
	c.Run(ctx)
	showIdle()
	released, err := c.Release(context.Background())
	check(err)
	fmt.Println("released:", released)
	showIdle()
	// Output:
	// cpu.idle: 1
	// released: 1
	// cpu.idle: 0
}
