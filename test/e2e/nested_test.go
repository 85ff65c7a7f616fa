package e2e

import (
	"strconv"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// nestedCgroups has a privileged container do what Docker in it would: make a cgroup with a quota,
// through the container's own view of the tree, and run work there. It needs cgroup v1.
func nestedCgroups(r *rig.Rig) {
	if r.V2 {
		r.Logf("there is nothing to test: cgroup v2 lets a child have any quota")
		return
	}
	agent := r.Acting(rig.Launch{Config: rig.NoDelay, Args: []string{"--mode", "suppress"}})
	privileged := func(s rig.Spec) { s.Main().SecurityContext = &corev1.SecurityContext{Privileged: new(true)} }
	pods := r.StartAll(rig.NewPod("before").With(privileged), rig.NewPod("after").With(privileged))
	before, after := pods[0], pods[1]
	nest := func(p *rig.Pod) error {
		out, err := r.Kubectl(r.Ctx, "", "exec", p.Name, "--", "sh", "-ec", `cd /sys/fs/cgroup/cpu; mkdir -p docker/job
			echo 150000 >docker/cpu.cfs_quota_us
			echo 50000 >docker/job/cpu.cfs_period_us; echo 50000 >docker/job/cpu.cfs_quota_us
			echo $$ >docker/job/cgroup.procs; workload spin -threads 1 </dev/null >/dev/null 2>&1 &`)
		return rig.Want(err == nil, "%v: %s", err, out)
	}
	dirs := []string{before.State().Main().Dir, after.State().Main().Dir}
	r.Must(nest(before))
	labelAll(pods)
	after.Await("is in the idle class", func(s rig.State) bool { return s.Idle })
	r.Within(20*time.Second, "a held container can make a cgroup with a quota", func() error { return nest(after) })

	for _, dir := range dirs {
		r.Within(20*time.Second, "the container is at the minimum", cgroupIs(r, dir, atMost(r.Minimum())))
		use := usedBy(r, dir)
		expect(r, use > 0 && use <= 2*r.Minimum(), "the container uses %v in suppress mode", use)
	}
	noErrorsLogged(r, agent)

	asBefore := func(dir string) {
		r.Eventually("the container has no quota", cgroupIs(r, dir, func(g rig.Cgroup) bool { return g.Limit() == 0 }))
		for path, own := range map[string]units.Bandwidth{
			"/docker": {Quota: 150_000, Period: 100_000}, "/docker/job": {Quota: 50_000, Period: 50_000},
		} {
			r.Eventually(path+" has its own quota", cgroupIs(r, dir+path, func(g rig.Cgroup) bool { return g.Bandwidth == own }))
		}
	}
	before.Label("")
	asBefore(dirs[0])
	agent.Stop(syscall.SIGKILL)
	_, err := tryRestore(r)
	r.Must(err)
	asBefore(dirs[1])
}

// usedBy measures a v1 cgroup's use over a second.
func usedBy(r *rig.Rig, dir string) units.Millicores {
	began := time.Now()
	readings := strings.Fields(
		r.Sh(`f=$(echo "$1" | sed 's|/cpu/|/cpuacct/|')/cpuacct.usage; cat $f; sleep 1; cat $f`, dir))
	first, err := strconv.ParseInt(readings[0], 10, 64)
	r.Must(err)
	last, err := strconv.ParseInt(readings[1], 10, 64)
	r.Must(err)
	return units.Rate(time.Duration(last-first), time.Since(began))
}
