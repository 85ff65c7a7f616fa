package e2e

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// testPIDs is what all pods together may have in these scenarios.
const testPIDs = 1000

func pidsValue(r *rig.Rig, dir, file string) (string, error) {
	text, err := r.ReadFile(r.Ctx, strings.Replace(dir, "/sys/fs/cgroup/cpu/", "/sys/fs/cgroup/pids/", 1)+"/"+file)
	return strings.TrimSpace(string(text)), err
}

func pidLimitIs(r *rig.Rig, dir string, ok func(limit string) bool) func() error {
	return func() error {
		limit, err := pidsValue(r, dir, "pids.max")
		return cmp.Or(err, rig.Want(ok(limit), "%s has the limit %s", dir, limit))
	}
}

func exactly(want string) func(string) bool { return func(got string) bool { return got == want } }

func isSet(limit string) bool { return limit != "max" }

func machinePIDs(r *rig.Rig) (all int64) {
	_, err := fmt.Sscan(r.Sh(`sort -n /proc/sys/kernel/pid_max /proc/sys/kernel/threads-max`), &all)
	r.Must(err)
	return all
}

// limitPIDs has the kubelet reserve all of the machine's PIDs but testPIDs.
func limitPIDs(r *rig.Rig) {
	all := machinePIDs(r)
	r.Cleanup(func() {
		r.Eventually("pods may have all PIDs again", pidLimitIs(r, r.Kubepods, exactly(fmt.Sprint(all))))
	})
	reconfigureKubelet(r, fmt.Sprintf(`systemReserved: {pid: "%d"}`, all-testPIDs))
	r.Eventually("kubepods is limited", pidLimitIs(r, r.Kubepods, exactly(fmt.Sprint(testPIDs))))
}

func awaitRefusedFork(r *rig.Rig, p *rig.Pod) {
	r.Helper()
	r.Eventually(p.Name+" can fork no more", func() error {
		said := p.Log()
		return rig.Want(strings.Contains(said, "refused"), "it says %q", said)
	})
}

func forksWithoutEnd(r *rig.Rig) {
	limitPIDs(r)
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	// The shell ends at the first fork that fails.
	// Its pipeline needs more PIDs than the sleep before it gives back, so it fails whenever others hold the rest.
	service := r.Start(rig.NewPod("service").Guaranteed(100).With(func(s rig.Spec) {
		s.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.Main().Command = []string{"sh", "-ec", "trap exit TERM; while :; do sleep 1; true | cat | cat | cat; done"}
	}))
	fork := rig.NewPod("forks", "fork").BE()
	forkers := r.StartAll(fork, fork, rig.NewPod("forks", "fork").BE().CPU(100, 0))
	for _, p := range forkers {
		awaitRefusedFork(r, p)
	}
	awaitEvent(r, forkers[0].Name, "PIDsBounded")
	agent.Ticks(3)
	inUse, err := pidsValue(r, r.Kubepods, "pids.current")
	r.Must(cmp.Or(err, service.Running(), pidLimitIs(r, service.Dir, exactly("max"))()))
	r.Logf("pods hold %s of %d PIDs", inUse, testPIDs)
	r.StartAll(rig.NewPod("next-service"), rig.NewPod("next-batch").BE())

	// Without the limits, the same pods end the service.
	agent.Stop(syscall.SIGTERM)
	for _, p := range forkers {
		r.Must(pidLimitIs(r, p.Dir, exactly("max"))())
	}
	r.Must(r.StateDirIsEmpty())
	r.Eventually("the service has died", func() error {
		phase := service.Object().Status.Phase
		return rig.Want(phase == corev1.PodFailed, "it is %s", phase)
	})
}

func kubeletLimitsPIDs(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay})
	earlier := r.Start(rig.NewPod("earlier").BE())
	r.Eventually("a pod without a limit gets one", pidLimitIs(r, earlier.Dir, isSet))
	if r.Kind == node.Virtual {
		r.Sh("systemctl daemon-reload")
		r.Eventually("it outlasts a reload", pidLimitIs(r, earlier.Dir, isSet))
	}

	reconfigureKubelet(r, "podPidsLimit: 4000000")
	limited := r.Start(rig.NewPod("limited").BE())
	agent.Ticks(3)
	r.Must(pidLimitIs(r, limited.Dir, exactly("4000000"))())
	agent.Stop(syscall.SIGTERM)
	r.Must(cmp.Or(pidLimitIs(r, limited.Dir, exactly("4000000"))(), pidLimitIs(r, earlier.Dir, exactly("max"))()))
}
