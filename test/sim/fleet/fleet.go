package fleet

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// step is the time that passes at once. A node on which nothing happens is looked at every quietStep.
	step, quietStep = 10 * time.Second, time.Minute
	// Day and Week are spans to run.
	Day, Week = 24 * time.Hour, 7 * Day
)

// Epoch is the time at which every run begins.
var Epoch = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)

// Pool is a kind of node. A service runs in one pool, and a Job in any.
type Pool struct {
	CPU    units.Millicores
	Memory units.Bytes
	Pods   units.Pods
	// Share is its part of the fleet's nodes.
	Share units.Percent
}

// Pools make up every fleet.
var Pools = []Pool{
	{2 * units.Core, 3 * units.GiB, 10, 15},
	{8 * units.Core, 16 * units.GiB, 30, 25},
	{16 * units.Core, 64 * units.GiB, 110, 30},
	{64 * units.Core, 512 * units.GiB, 110, 20},
	{192 * units.Core, 1024 * units.GiB, 250, 10},
}

// Protection is a set of protections, which a test can take away.
type Protection int

// These are the protections.
const (
	// SlotOffers is the third resource. Without it pods ask for no slot.
	SlotOffers Protection = 1 << iota
	// Priority lets the scheduler preempt a placed pod for a service.
	Priority
	// Presence takes a dead agent's offers off its Node.
	Presence
	// HeldMemory reports what each pod holds.
	HeldMemory
	// Ceilings lowers the offers after a pod was killed or evicted.
	Ceilings
	// Spreading puts a Job's pods on different nodes.
	Spreading
)

// Options describe a run.
type Options struct {
	Nodes   int
	Span    time.Duration
	Seed    uint64
	Without Protection
	// NoDrains leaves out the upgrades of nodes.
	NoDrains bool
	// Jobs is [UsualJobs] unless it is set.
	Jobs JobMix
	// Watch, if set, is given every record of every agent.
	Watch func(*stats.Record)
}

func (o Options) has(p Protection) bool { return o.Without&p == 0 }

type fleet struct {
	Options
	outcome Outcome
	random  *rand.Rand
	now     time.Duration
	nodes   []*node
	// pools holds the nodes of each of [Pools].
	pools [][]*node
	// waiting holds the services that have no node yet, and jobs the Jobs with such pods.
	waiting []*pod
	jobs    []*job
	// made counts the pods, to name them.
	made int
}

// Run plays a fleet's life. The same options give the same outcome.
func Run(o Options) Outcome {
	o.Jobs = cmp.Or(o.Jobs, UsualJobs)
	f := &fleet{Options: o, random: rand.New(rand.NewPCG(o.Seed, 26)), pools: make([][]*node, len(Pools))}
	f.outcome.Lost = map[Cause]Loss{}
	for i, pool := range Pools {
		count := int(math.Round(float64(o.Nodes) * float64(pool.Share) / 100))
		for range max(count, 1) {
			n := f.newNode(fmt.Sprint("node-", len(f.nodes)), pool)
			f.nodes = append(f.nodes, n)
			f.pools[i] = append(f.pools[i], n)
		}
		f.deployServices(i)
	}
	for ; f.now < o.Span; f.now += step {
		f.makeEvents()
		f.placeServices()
		for _, n := range f.nodes {
			if f.now >= n.due {
				n.advance()
			}
		}
		f.fillQueue()
		f.placeJobs()
	}
	f.outcome.NodeTime = time.Duration(len(f.nodes)) * o.Span
	return f.outcome
}

func (f *fleet) clock() time.Time { return Epoch.Add(f.now) }

// happens is true about once in a span.
func (f *fleet) happens(every time.Duration) bool { return f.random.Int64N(int64(every)) < int64(step) }

func (f *fleet) oneIn(n int) bool { return f.random.IntN(n) == 0 }

// between returns a random value, whose logarithm is spread evenly.
func between[T ~int64 | ~float64](f *fleet, least, most T) T {
	return T(float64(least) * math.Pow(float64(most)/float64(least), f.random.Float64()))
}

func pick[T any](f *fleet, from []T) T { return from[f.random.IntN(len(from))] }
