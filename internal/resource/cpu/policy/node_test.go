package policy

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// node plays the kernel and the controller: each container uses what it wants, up to its quota.
type node struct {
	settings Settings
	seen     Observation
	state    State
	wants    map[string]units.Millicores

	// The judge turns signal into the verdict of each observation.
	signal     verdict.Signal
	thresholds verdict.Thresholds
	judge      verdict.Judge
}

const endless = 1000 * units.Core

func newNode(cpus int) *node {
	size := units.Millicores(cpus) * units.Core
	return &node{
		settings: Settings{
			Target: 95, MinQuota: units.Amount{Share: 5}, MaxQuota: units.Amount{Share: 95},
			Period: units.DefaultPeriod, Interval: time.Second, GrowthRatio: 0.5, ShrinkRatio: 1,
		},
		thresholds: verdict.DefaultThresholds(),
		seen:       Observation{Elapsed: time.Second, Node: size, Pool: size, Measured: true},
		wants:      map[string]units.Millicores{},
	}
}

// add starts a pod of one container.
func (n *node) add(want, quota units.Millicores) {
	id := fmt.Sprint(len(n.seen.Pods))
	n.wants[id] = want
	n.seen.Pods = append(n.seen.Pods, Pod{ID: id, Runnable: want > 0, Containers: []Container{{ID: id, Quota: quota}}})
}

func (n *node) quota(pod int) units.Millicores { return n.seen.Pods[pod].Containers[0].Quota }

func (n *node) observe() {
	n.measureUse()
	n.giveVerdict()
}

func (n *node) giveVerdict() {
	seen := verdict.Observation{Signal: n.signal, Elapsed: n.seen.Elapsed, AtMinimum: n.state.feedback.AtMinimum()}
	n.seen.Verdict = n.judge.Decide(n.thresholds, seen)
}

func (n *node) measureUse() {
	for i := range n.seen.Pods {
		pod := &n.seen.Pods[i]
		pod.Use = 0
		for j := range pod.Containers {
			c := &pod.Containers[j]
			want := n.wants[c.ID]
			c.Use, c.Throttled = min(want, units.Tightest(c.Quota, c.Limit, n.seen.Pool)), c.Quota > 0 && want > c.Quota
			pod.Use += c.Use
		}
	}
}

// apply returns how many quotas the plan changed.
func (n *node) apply(plan Plan) (changes int) {
	n.state = plan.State
	for i, pod := range n.seen.Pods {
		for j := range pod.Containers {
			c := &pod.Containers[j]
			if c.Quota != plan.Pods[i].Quotas[j] {
				changes++
			}
			c.Quota, c.Fresh = plan.Pods[i].Quotas[j], false
		}
	}
	return changes
}

// run returns the last plan of some ticks, and the changes of all.
func (n *node) run(ticks int) (plan Plan, changes int) {
	for range ticks {
		n.observe()
		plan = Decide(n.settings, n.seen, n.state)
		changes += n.apply(plan)
	}
	return plan, changes
}

func upTo(r *rand.Rand, most units.Millicores) units.Millicores {
	return units.Millicores(r.Int64N(int64(most) + 1))
}

func pick[T units.Millicores | int](r *rand.Rand, of ...T) T {
	return of[r.IntN(len(of))]
}

// DrawSettings returns settings that the config parser accepts, and the file that they are from.
var DrawSettings func(*rand.Rand) (Settings, verdict.Thresholds, string)

// onRandomNodes checks a property on seeded nodes of 1 to 256 CPUs with drawn settings, up to the first that fails.
func onRandomNodes(t *testing.T, property func(*rand.Rand, *node)) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		n := newNode(pick(r, 1, 2, 4, 256, 1+r.IntN(256)))
		size := n.seen.Node
		var file string
		n.settings, n.thresholds, file = DrawSettings(r)
		n.seen.Elapsed = n.settings.Interval
		n.seen.Pool = size - units.Core*upTo(r, size/units.Core/2)
		n.seen.Others = upTo(r, n.seen.Pool)
		for i := range pick(r, 1, 2, 3, 8, 1+r.IntN(60)) {
			pod := Pod{ID: fmt.Sprint(i), Runnable: r.IntN(2) == 0, Terminating: r.IntN(20) == 0}
			for j := range 1 + r.IntN(2) {
				c := Container{
					ID: fmt.Sprint(i, "/", j), Fresh: r.IntN(5) == 0,
					Limit: pick(r, 0, 0, 5, 1+upTo(r, size)), Quota: 1 + upTo(r, size),
				}
				n.wants[c.ID] = pick(r, 0, endless, upTo(r, size/4))
				if r.IntN(30) == 0 {
					c.Quota = 0
				}
				pod.Containers = append(pod.Containers, c)
			}
			n.seen.Pods = append(n.seen.Pods, pod)
		}
		property(r, n)
		if t.Failed() {
			t.Fatalf("seed %d, on a node of %v, with:\n%s", seed, size, file)
		}
	}
}

// throughUpheaval checks every decision while loads change, readings fail and ticks stall.
func throughUpheaval(t *testing.T, check func(n *node, plan Plan)) {
	onRandomNodes(t, func(r *rand.Rand, n *node) {
		for range 20 {
			n.seen.Others = pick(r, n.seen.Others, 0, n.seen.Pool, upTo(r, n.seen.Pool))
			n.seen.Measured = r.IntN(8) > 0
			n.seen.Elapsed = time.Duration(pick(r, 1, 1, 1, 1, 1, 20)) * n.settings.Interval
			n.settings.Suppress, n.seen.Unprotected = r.IntN(15) == 0, r.IntN(6) == 0
			if r.IntN(10) == 0 {
				n.signal = verdict.Signal{Source: stats.SLO, Known: r.IntN(4) > 0, Slack: stats.Slack(1 - 2*r.Float64())}
			}
			n.wants[n.seen.Pods[r.IntN(len(n.seen.Pods))].Containers[0].ID] = pick(r, 0, endless, upTo(r, n.seen.Node))
			n.observe()
			plan := Decide(n.settings, n.seen, n.state)
			check(n, plan)
			if t.Failed() {
				return
			}
			n.apply(plan)
		}
	})
}

// outcome is what a plan gives an admitted container, beside the bounds that it must keep.
type outcome struct {
	Container
	planned, floor, ceiling units.Millicores
}

func (n *node) outcomes(plan Plan) (all []outcome) {
	minimum := Minimum(n.settings.Under(plan.Feedback), n.seen.Node, len(n.wants))
	for i, pod := range n.seen.Pods {
		for j, c := range pod.Containers {
			if c.Quota > 0 {
				ceiling := units.Tightest(n.settings.MaxQuota.On(n.seen.Node), c.Limit)
				all = append(all, outcome{c, plan.Pods[i].Quotas[j], min(max(minimum, plan.Pods[i].Relief), ceiling), ceiling})
			}
		}
	}
	return all
}
