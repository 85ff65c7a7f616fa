package disks

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	settled, judged = 15 * time.Second, 20 * time.Minute
	// mostSlow is the share of requests that may take over twice the usual p99, for the p99 to be within that.
	// A usual wait may rest on one reading, so a ceiling can be off by a quarter either way.
	mostSlow, leastOfBest = 0.0125, 0.5
	// noise is between that of the two test nodes.
	noise = 0.15
)

var (
	speeds = []units.DiskRate{
		{Bytes: 125 * units.MiBPerSecond, Ops: 3000}, {Bytes: 1000 * units.MiBPerSecond, Ops: 16_000},
		{Bytes: 2000 * units.MiBPerSecond, Ops: 100_000}, {Bytes: 7000 * units.MiBPerSecond, Ops: 1_000_000},
	}
	small, large = speeds[0], speeds[3]
	counts       = []int{1, 12, 200}
)

func newNode(kind Kind, speed units.DiskRate) (*Node, *Disk) {
	n := &Node{Random: rand.New(rand.NewPCG(uint64(speed.Ops), 1))}
	return n, n.addDisk(&Device{Kind: kind, Speed: speed})
}

func (n *Node) addDisk(device *Device) *Disk {
	n.Disks = append(n.Disks, &Disk{Device: device})
	return n.Disks[len(n.Disks)-1]
}

func (n *Node) addService(disk *Disk) *Service {
	n.Services = append(n.Services, &Service{Disk: disk, Requests: 300, Usual: 60 * time.Microsecond, Noise: noise})
	return n.Services[len(n.Services)-1]
}

// addPods adds some that want a share of the disk between them.
func (n *Node) addPods(disk *Disk, count int, size units.Bytes, share float64) {
	most := min(disk.Speed.Bytes, units.Throughput(disk.Speed.Ops)*units.Throughput(size))
	for range count {
		n.Pods = append(n.Pods, &Pod{Disk: disk, Wants: units.Throughput(share * float64(most) / float64(count)), Size: size})
	}
}

// floorOf returns the share of a disk that no bound takes from some pods.
func floorOf(disk *Disk, count int, size units.Bytes) float64 {
	floor := policy.Floor.Times(max(float64(count)/20, 1))
	pod := Pod{Size: size}
	return disk.share(pod.rate(min(floor.Bytes, units.Throughput(floor.Ops)*units.Throughput(size))))
}

type caseTest func(t *testing.T, speed units.DiskRate, count int, size units.Bytes, agentFirst bool)

func eachCase(t *testing.T, run caseTest) {
	for _, speed := range speeds {
		for _, count := range counts {
			for _, size := range []units.Bytes{4 * units.KiB, 128 * units.KiB} {
				for _, agentFirst := range []bool{true, false} {
					name := fmt.Sprintf("%d IOPS/%d pods/%d bytes/agent first: %t", speed.Ops, count, size, agentFirst)
					t.Run(name, func(t *testing.T) { run(t, speed, count, size, agentFirst) })
				}
			}
		}
	}
}

// wantProtected allows for a floor that is above the best limit.
func wantProtected(t *testing.T, n *Node, disk *Disk, floor float64) {
	t.Helper()
	n.Run(settled)
	got := n.Run(judged)
	// Steps are taken from the floor too.
	if most := mostSlow * max(1, 1.5*floor/disk.Best()); got.Slow > most {
		t.Errorf("%.2f%% of the requests are slow, and %.2f%% may be", 100*got.Slow, 100*most)
	}
	if ofBest := got.Busy[disk] / disk.Best(); ofBest < leastOfBest {
		t.Errorf("BE pods get %.0f%% of the best fixed limit", 100*ofBest)
	}
	t.Logf("slow %.2f%%, of the best limit %.0f%%", 100*got.Slow, 100*got.Busy[disk]/disk.Best())
}

func TestAServiceIsProtectedAndBEPodsKeepTheRest(t *testing.T) {
	for _, kind := range []Kind{InTurn, Capped} {
		t.Run(string(kind), func(t *testing.T) {
			eachCase(t, func(t *testing.T, speed units.DiskRate, count int, size units.Bytes, agentFirst bool) {
				n, disk := newNode(kind, speed)
				n.addService(disk)
				if agentFirst {
					n.Run(time.Minute)
				}
				n.addPods(disk, count, size, 3)
				wantProtected(t, n, disk, floorOf(disk, count, size))

				n.Services = nil
				n.Run(20 * time.Second)
				if got := n.Run(time.Second).Busy[disk]; got < 0.9 {
					t.Errorf("the service has gone, and BE pods have %.0f%% of the disk", 100*got)
				}
			})
		})
	}
}

func TestWithoutTheAgentAServiceIsSlow(t *testing.T) {
	for _, kind := range []Kind{InTurn, Capped} {
		n, disk := newNode(kind, small)
		n.NoAgent = true
		n.addService(disk)
		n.addPods(disk, 1, units.MiB, 1)
		if got := n.Run(time.Minute); got.Slow < 0.9 {
			t.Errorf("%s: only %.0f%% of the requests are slow", kind, 100*got.Slow)
		}
	}
}

func wantUnhindered(t *testing.T, got Outcome, disk *Disk, wanted float64) {
	t.Helper()
	if share := got.Busy[disk] / wanted; share < 0.9 {
		t.Errorf("BE pods that slow nobody get %.0f%% of what they want", 100*share)
	}
}

func TestPodsThatSlowNobodyKeepTheirSpeed(t *testing.T) {
	eachCase(t, func(t *testing.T, speed units.DiskRate, count int, size units.Bytes, agentFirst bool) {
		n, disk := newNode(Capped, speed)
		// It waits so much by itself that it is suspect until its usual wait is known.
		n.addService(disk).Usual = time.Millisecond
		if agentFirst {
			n.Run(time.Minute)
		}
		n.addPods(disk, count, size, 0.6)
		wantUnhindered(t, n.Run(time.Minute), disk, 0.6)
	})
}

func TestAHundredServicesDoNotAddUp(t *testing.T) {
	for name, c := range map[string]struct {
		kind    Kind
		service Service
	}{
		"that hardly wait":    {InTurn, Service{Requests: 2, Usual: 60 * time.Microsecond, Noise: 0.5}},
		"that are not slowed": {Capped, Service{Requests: 100, Usual: 500 * time.Microsecond, Noise: 0.3}},
	} {
		t.Run(name, func(t *testing.T) {
			n, disk := newNode(c.kind, large)
			c.service.Disk = disk
			for range 100 {
				n.Services = append(n.Services, new(c.service))
			}
			n.addPods(disk, 12, units.MiB, 0.8)
			wantUnhindered(t, n.Run(judged), disk, 0.8)

			n.addService(disk)
			n.addPods(disk, 12, units.MiB, 2)
			wantProtected(t, n, disk, 0)
		})
	}
}

func TestAServiceThatSlowsByItselfCostsBEPodsLittle(t *testing.T) {
	n, disk := newNode(Capped, small)
	service := n.addService(disk)
	n.Run(time.Minute)
	n.addPods(disk, 3, units.MiB, 0.6)
	for range 10 {
		for _, usual := range []time.Duration{2 * time.Millisecond, 60 * time.Microsecond} {
			service.Usual = usual
			wantUnhindered(t, n.Run(time.Minute), disk, 0.6)
		}
	}
}

func TestVolumesThatAreCappedTogether(t *testing.T) {
	for _, agentFirst := range []bool{true, false} {
		n, root := newNode(Capped, small)
		volume, local := n.addDisk(root.Device), n.addDisk(&Device{Kind: InTurn, Speed: large})
		n.addService(volume)
		if agentFirst {
			n.Run(time.Minute)
		}
		n.addPods(root, 2, units.MiB, 3)
		n.addPods(local, 2, units.MiB, 1)
		n.Run(settled)
		wantProtected(t, n, root, 0)
		wantUnhindered(t, n.Run(judged), local, 1)
	}
}

func TestADiskThatChangesItsSpeed(t *testing.T) {
	n, disk := newNode(Capped, speeds[1])
	n.addService(disk)
	n.addPods(disk, 4, units.MiB, 3)
	wantProtected(t, n, disk, 0)
	disk.Speed = small
	wantProtected(t, n, disk, 0)
	disk.Speed = speeds[1]
	n.Run(5 * time.Minute)
	wantProtected(t, n, disk, 0)
}

func TestWritersThroughTheCache(t *testing.T) {
	for _, speed := range speeds {
		// The kernel lets a fifth of the node's memory be unwritten.
		for _, backlog := range []units.Bytes{units.GiB, 200 * units.GiB} {
			for _, count := range []int{1, 8} {
				t.Run(fmt.Sprintf("%d IOPS/%v/%d pods", speed.Ops, backlog, count), func(t *testing.T) {
					n, disk := newNode(Capped, speed)
					n.addService(disk)
					n.addPods(disk, count, units.MiB, 3)
					for _, p := range n.Pods {
						p.Cache = backlog / units.Bytes(count)
						p.unwritten = p.Cache
					}
					n.Run(backlog.At(units.Bytes(speed.Bytes)))
					wantProtected(t, n, disk, 0)
				})
			}
		}
	}
}
