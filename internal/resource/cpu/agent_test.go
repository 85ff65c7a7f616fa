package cpu

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing/synctest"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
)

// The stories run the real loop. They change the node just before a tick, and look at it once a weight
// that was left standing has been corrected.
const beforeTick, afterTick = time.Millisecond, readBackTime + time.Millisecond

func (n *node) tree() *cgroups.Tree {
	n.Helper()
	tree, err := cgroups.Open(n.mount)
	n.must(err)
	return tree
}

func (n *node) open(config controller.Config) (err error) {
	config.Cgroups = n.tree()
	config.Parts = []resource.Descriptor{{Open: func(_ resource.Host, node resource.Node) (resource.Part, error) {
		opened, err := n.options.Open(node)
		n.part, _ = opened.(*part)
		n.runtime.post = node.Post
		return opened, err
	}}}
	n.c, err = controller.Open(n.Context(), config)
	return err
}

func (n *node) run() {
	n.Helper()
	n.kill()
	n.must(n.open(n.config))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.c.Run(ctx) })
	n.stopRun = func() { cancel(); running.Wait(); n.stopRun = nil }
}

// start runs a new agent, in place of any other.
func (n *node) start() {
	n.Helper()
	n.run()
	n.settle()
	n.nextStep = time.Now().Add(n.part.tick.Step)
}

// onLoop returns once the loop has run a task.
func (n *node) onLoop(task resource.Task) {
	done := make(chan struct{})
	n.part.Post(func(now time.Time) { task(now); close(done) })
	<-done
}

// kill ends the agent, and leaves it no last word.
func (n *node) kill() {
	if n.stopRun != nil {
		n.onLoop(func(time.Time) { n.part.plan.Guard = policy.Guard{} })
		n.stopRun()
	}
	if n.c != nil {
		if n.unwritable {
			expect(n, "the number of writes to a read-only tree", n.part.Holder.Counts().CgroupWrites, 0)
		}
		n.c.Close()
		n.c = nil
	}
}

// restore releases the node with no API server or report.
func (n *node) restore() (int, error) { return n.restoreWith(nil) }

func (n *node) restoreWith(pods controller.PodSource) (int, error) {
	n.kill()
	if err := n.open(controller.Config{StateDir: n.config.StateDir, Poll: true, Pods: pods}); err != nil {
		return 0, err
	}
	defer n.kill()
	return n.finish(n.c.Restore)
}

func (n *node) release() (int, error) {
	n.stopRun()
	return n.finish(n.c.Release)
}

func (n *node) finish(release func(context.Context) (int, error)) (int, error) {
	ctx, cancel := context.WithTimeout(n.Context(), 20*time.Second)
	defer cancel()
	return release(ctx)
}

// settle waits until the agent has nothing to do. Like the kernel, it drops the weight of an idle cgroup.
func (n *node) settle() {
	synctest.Wait()
	for _, p := range n.pods.all {
		if idle, _ := os.ReadFile(filepath.Join(p.dir, "cpu.idle")); string(idle) == "1" {
			n.write(p.dir, "cpu.weight", "1")
		}
	}
	n.onLoop(func(time.Time) {}) // The race detector learns that the story's changes came first.
	synctest.Wait()
}

func (n *node) sleepUntil(moment time.Time) {
	n.settle()
	time.Sleep(time.Until(moment))
	n.settle()
}

// publish passes the story's changes to pods on, and those to their cgroups.
func (n *node) publish() {
	n.pods.publish()
	n.onLoop(func(now time.Time) { n.part.Pods.Journal.Sync(); n.part.Sync(n.part.Pods.Rescan(), now) })
	n.settle()
}

// step lets the loop look at the clock once. It calls before, if set, just before that.
func (n *node) step(before func()) {
	if n.sleepUntil(n.nextStep.Add(-beforeTick)); before != nil {
		before()
	}
	n.pods.publish()
	n.sleepUntil(n.nextStep.Add(afterTick))
	n.nextStep = n.nextStep.Add(n.part.tick.Step)
}

func (n *node) tick(times int) {
	for range times {
		n.step(nil)
	}
}

// hang stops the loop for some whole steps. The tick that it has missed comes at their end.
func (n *node) hang(span time.Duration) {
	n.onLoop(func(time.Time) { time.Sleep(span) })
	n.settle()
	n.nextStep = n.nextStep.Add(span)
}
