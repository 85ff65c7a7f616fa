package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func spawnPods(r *rig.Rig, namespace string, args ...string) *node.Process {
	r.Helper()
	process, err := r.Spawn(r.Ctx, podsCommand(r, namespace, args...)...)
	r.Must(err)
	r.Cleanup(func() { _ = process.Signal(syscall.SIGKILL) }) // It may have ended already.
	return process
}

func awaitOutput(r *rig.Rig, process *node.Process, pattern string) {
	r.Helper()
	wanted := regexp.MustCompile(pattern)
	r.Within(2*time.Minute, "the watch prints "+pattern, func() error {
		out := process.Output()
		return rig.Want(wanted.MatchString(out), "it printed:\n%s", out)
	})
}

func podsWatched(r *rig.Rig) {
	space := newPodSpace(r, "watched")
	first := playedPod(r, r.Name, namedPod(space, "first"))
	const settle = 2 * time.Second
	all, hosts := spawnPods(r, space, "--watch"), spawnPods(r, space, "--watch", "--fallback", "-o", "hosts")
	settled, never := spawnPods(r, space, "--watch", "--settle", settle.String(), "-o", "json"), spawnPods(r, space,
		"--watch", "--settle", "1h")
	waiting := spawnPods(r, space, "--wait", "first,watched/second", "--timeout", "0", "-o", "hosts")
	awaitOutput(r, all, `^EVENT .*\nadded +watched +first +false`)
	awaitOutput(r, hosts, `^\S+\tfirst.watched first\n\n$`)

	r.Eventually("a wait in vain says who is missing", func() error { // On a busy machine the first list can take longer.
		out, err := r.Run(r.Ctx, podsCommand(r, space, "--wait", "first,second", "--timeout", "1s")...)
		return rig.Want(err != nil &&
			out == "gleaner: gave up after 1s: first is not ready; second does not exist, or has finished\n", "%v: %s", err, out)
	})

	second := playedPod(r, r.Name, namedPod(space, "second"))
	awaitOutput(r, all, `added +watched +second`)
	opened := time.Now()
	setReady(r, second, corev1.ConditionTrue)
	awaitOutput(r, hosts, `first\n\n\S+\tsecond.watched second\n\n$`)
	awaitOutput(r, settled, `^{"event":"added","pod":{"namespace":"watched","name":"second".*\n$`)
	expect(r, time.Since(opened) >= settle, "the pod joined after %v", time.Since(opened))
	expect(r, waiting.Output() == "", "the wait ended early: %s", waiting.Output())

	setReady(r, first, corev1.ConditionTrue)
	code, err := waiting.Wait(r.Ctx)
	expect(r, err == nil && code == 0 && strings.Count(waiting.Output(), ".watched ") == 2,
		"the wait ended with %d, %v: %s", code, err, waiting.Output())
	second.Label("BE")
	awaitOutput(r, all, `updated +watched +second +true .* BE +label`)
	setReady(r, second, corev1.ConditionFalse)
	awaitOutput(r, settled, `"deleted","pod":{"namespace":"watched","name":"second"`)
	r.Remove(first)
	awaitOutput(r, all, `deleted +watched +first`)
	expect(r, never.Output() == "", "a pod joined within the hour: %s", never.Output())

	r.Must(all.Signal(syscall.SIGINT))
	code, err = all.Wait(r.Ctx)
	expect(r, err == nil && code == 0, "Ctrl-C ends a watch with %d, %v", code, err)
}

func podsWatchedThroughAnOutage(r *rig.Rig) {
	space := newPodSpace(r, "outage")
	p := playedPod(r, r.Name, namedPod(space, "web"))
	watch := spawnPods(r, space, "--watch")
	awaitOutput(r, watch, `added +outage +web`)

	server := stopService(r, node.APIServer)
	awaitOutput(r, watch, "cannot watch the API server")
	out, err := r.Run(r.Ctx, podsCommand(r, space, "--watch")...)
	expect(r, err != nil && strings.Contains(out, "connection refused"), "a new watch ends with %v: %s", err, out)

	r.Must(server.Start(r.Ctx))
	p.Label("BE")
	awaitOutput(r, watch, "the API server is back")
	awaitOutput(r, watch, `updated +outage +web .* BE +label`)
	expect(r, !strings.Contains(watch.Output(), "deleted"), "the pod went missing: %s", watch.Output())
}
