package e2e

import (
	"cmp"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// heldUnderCrun holds back a pod with a limit and one without, whose releases differ, and returns what the kubelet set.
func heldUnderCrun(r *rig.Rig) ([]*rig.Pod, []rig.State) {
	r.Helper()
	pods := r.StartAll(rig.NewPod("limited").CPU(200, 900), rig.NewPod("unlimited").CPU(200, 0))
	own := labelAll(pods)
	for i, p := range pods {
		expectCrun(r, own[i].Main())
		p.AwaitHeld()
	}
	return pods, own
}

func expectCrun(r *rig.Rig, c rig.Container) {
	r.Helper()
	hasChild := path.Base(c.Innermost().Dir) == "container"
	expect(r, hasChild == (r.Kind == node.Virtual), "crun should make a child cgroup under systemd, and only there: %v", c)
	r.Sh(`test -f "/run/containerd/runc/k8s.io/$1/status"`, c.ID) // runc calls that file state.json.
}

// cpuUsed reads a cgroup's CPU time, that of its children included.
func cpuUsed(r *rig.Rig, dir string) time.Duration {
	r.Helper()
	file, unit := strings.Replace(dir, "/cpu/", "/cpuacct/", 1)+"/cpuacct.usage", time.Nanosecond
	if r.V2 {
		file, unit = dir+"/cpu.stat", time.Microsecond
	}
	text, err := r.ReadFile(r.Ctx, file)
	r.Must(err)
	first, _, _ := strings.Cut(strings.TrimPrefix(string(text), "usage_usec "), "\n")
	used, err := strconv.ParseInt(first, 10, 64)
	r.Must(err)
	return time.Duration(used) * unit
}

func usesMoreThanTheMinimum(r *rig.Rig) {
	agent := r.Deploy()
	pods := r.StartAll(rig.NewPod("unlimited", "spin", "-threads", "1"),
		rig.NewPod("limited", "spin", "-threads", "1").CPU(100, r.Size()/2))
	own := labelAll(pods)
	for i, p := range pods {
		expectCrun(r, own[i].Main())
		p.AwaitHeld()
	}
	for _, p := range pods {
		r.Eventually(p.Name+" uses more than twice the minimum", func() error {
			began, before := time.Now(), cpuUsed(r, p.Dir)
			agent.Ticks(2)
			use := units.Rate(cpuUsed(r, p.Dir)-before, time.Since(began))
			return rig.Want(use > 2*r.Minimum(), "it uses %v, and has %v", use, p.State())
		})
	}
	unlabelAll(pods, own)
	noErrorsLogged(r, agent)
}

// reloadAndExpect has systemd write what it remembers, and checks that this is what the kubelet set.
func reloadAndExpect(r *rig.Rig, pods []*rig.Pod, own []rig.State) {
	r.Helper()
	daemonReloaded(r, pods[0])
	for i, p := range pods {
		r.Must(p.Check(rig.Same(own[i])))
	}
}

// daemonReloaded returns once systemd has written its units' values again, which may be after systemctl
// has ended. It tells by a weight that only systemd puts right.
func daemonReloaded(r *rig.Rig, p *rig.Pod) {
	r.Helper()
	scope := p.State().Main().Cgroup
	r.Must(r.WriteFile(r.Ctx, scope.Dir+"/cpu.weight", []byte(strconv.Itoa(scope.Weight+1))))
	r.Sh("systemctl daemon-reload")
	r.Eventually("systemd has written the scope",
		cgroupIs(r, scope.Dir, func(g rig.Cgroup) bool { return g.Weight == scope.Weight }))
}

func uninstallAndDaemonReload(r *rig.Rig) {
	r.Deploy()
	pods, own := heldUnderCrun(r)
	r.Kube("delete", "-f", r.Manifest("daemonset.yaml"))
	r.AwaitNoAgent()
	for i, p := range pods {
		leftNoTrace(r, p, own[i])
	}
	r.Must(r.NoLedgerCopies())
	reloadAndExpect(r, pods, own)
}

// restoreAfterAReset leaves the child, where there is one, as the only cgroup that shows the agent's quota.
func restoreAfterAReset(r *rig.Rig) {
	agent := r.Acting(rig.Launch{Config: rig.NoDelay, Args: []string{"--mode=suppress"}})
	pods, own := heldUnderCrun(r)
	agent.Stop(syscall.SIGKILL)
	if r.Kind == node.Virtual {
		daemonReloaded(r, pods[0])
	}
	for i, p := range pods {
		scope := own[i].Main().Cgroup
		r.Must(r.SetQuota(scope.Dir, scope.Quota))
		r.Must(p.Check(func(s rig.State) bool {
			return len(s.Main().Children) == 0 || s.Main().Innermost().Limit() == r.Minimum()
		}))
	}

	r.Sh(`"$1" restore`, node.AgentPath)
	for i, p := range pods {
		r.Must(p.Check(rig.Same(own[i])))
	}
	r.Must(cmp.Or(r.LedgerIsEmpty(), r.NoLedgerCopies()))
	if r.Kind == node.Virtual {
		reloadAndExpect(r, pods, own)
	}
}
