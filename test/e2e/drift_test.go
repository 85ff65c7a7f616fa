package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func overwrittenValues(r *rig.Rig) {
	agent := r.Deploy()
	p, own := heldPod(r, limited(r, "hog"))
	awaitLimit(r, p)
	repairs := agent.Metrics().Of("drift_repairs_total")
	const foreign = 7_000
	overwrite := func() {
		r.Must(r.SetQuota(own.Main().Innermost().Dir, foreign))
		r.Must(r.WriteFile(r.Ctx, p.Dir+"/cpu.idle", []byte("0")))
		agent.Ticks(1)
	}

	agent.Ticks(1)
	overwrite()
	r.Must(p.Check(func(s rig.State) bool { return s.Idle && s.Main().Innermost().Quota != foreign }))
	repairs = agent.Metrics().Of("drift_repairs_total") - repairs
	expect(r, repairs == 2, "%v repairs were counted, for two values", repairs)
	expect(r, agent.Said("another writer") == 0, "one overwrite was called a fight")

	for range 6 {
		overwrite()
	}
	expect(r, agent.Said("another writer keeps changing") == 1, "the fight was not reported once:\n%s", agent.Log())
	r.Must(r.WriteFile(r.Ctx, p.Dir+"/cpu.idle", []byte("0")))
	p.Label("")
	p.AwaitSame(own)
}

func daemonReload(r *rig.Rig) {
	agent := r.Deploy()
	p, own := heldPod(r, limited(r, "hog"))
	awaitLimit(r, p)
	repairs := agent.Metrics().Of("drift_repairs_total")
	r.Sh("systemctl daemon-reload")
	r.Eventually("the repair is counted", func() error {
		return rig.Want(agent.Metrics().Of("drift_repairs_total") > repairs, "nothing was wiped, or nothing repaired")
	})
	agent.Ticks(1)
	r.Must(cmp.Or(cgroupIs(r, p.Dir, r.HasLowestPriority)(), r.BurstableWeighs(false)))
	awaitLimit(r, p)

	// systemd, too, must have the pod's own values back, or the next reload would throttle it.
	p.Label("")
	p.AwaitSame(own)
	r.Eventually("the ledger is empty", r.LedgerIsEmpty)
	r.Sh("systemctl daemon-reload")
	agent.Ticks(2)
	r.Must(p.Check(rig.Same(own)))
}

func burstableWeight(r *rig.Rig) {
	p := r.Start(rig.NewPod("be").BE().CPU(r.Size()/4, 0))
	agent := withoutTicks(r)
	corrected := func() error { return r.BurstableWeighs(false) }
	r.Within(20*time.Second, "the weight is corrected", corrected)

	writes := r.WatchWrites(r.QoSDir("Burstable"))
	r.Start(rig.NewPod("hp").CPU(r.Size()/8, 0))
	r.Within(time.Second, "the kubelet's rewrite is corrected", corrected)
	expect(r, strings.Count(strings.Join(writes(), " "), r.BurstableWeightFile()) >= 2,
		"the kubelet and the agent should both have written: %v", writes())
	r.Must(r.WriteFile(r.Ctx, r.BurstableWeightFile(), fmt.Append(nil, r.WeightOf(r.Size()/4+r.Size()/8))))
	r.Within(time.Second, "a rewrite with no change of pods is corrected", corrected)

	p.Label("")
	r.Within(2*time.Second, "the kubelet's weight is back", func() error { return r.BurstableWeighs(true) })
	expect(r, agent.Active() != nil, "the agent ticked, so this proves nothing")
}

var cgroupError = regexp.MustCompile(
	`(?im)^[EF]\d{4} .*(cpu.shares|cpu\.weight|cpu\.max|cfs_|invalid argument|QoS cgroup|ContainerManager).*$`)

// The kubelet of 1.37 reads each pod's cgroup for its status, even just after it has removed that cgroup itself.
var removedCgroupRead = regexp.MustCompile(
	`"failed to read memory cgroup (limits|config) for the pod" .*: no such file or directory"`)

// noCgroupErrors reads the kubelet's log from its first start on.
func noCgroupErrors(r *rig.Rig) {
	r.Helper()
	failures := cgroupError.FindAllString(serviceLog(r, node.Kubelet), -1)
	failures = slices.DeleteFunc(failures, removedCgroupRead.MatchString)
	expect(r, len(failures) == 0, "the kubelet logged: %s", strings.Join(failures, "\n"))
}

func kubeletRestart(r *rig.Rig) {
	agent := r.Deploy()
	pods := r.StartAll(rig.NewPod("guaranteed").Guaranteed(r.Size()/4), limited(r, "burstable"), rig.NewPod("besteffort"))
	own := labelAll(pods)
	for _, p := range pods {
		p.AwaitHeld()
	}
	r.Must(r.Service(node.Kubelet).Restart(r.Ctx))
	r.Start(rig.NewPod("after").CPU(100, 0))
	agent.Ticks(3)
	noCgroupErrors(r)
	for i, p := range pods {
		r.Must(p.Check(func(s rig.State) bool { return s.Idle && s.Main().ID == own[i].Main().ID }))
	}
	unlabelAll(pods, own)
}

func crash(r *rig.Rig) {
	agent := r.Deploy()
	p, own := heldPod(r, limited(r, "crasher"))
	p.Signal("KILL")
	p.Await("has a new container, admitted again", func(s rig.State) bool {
		return s.Main().ID != own.Main().ID && s.Idle && r.Admitted(s)
	})
	awaitLimit(r, p)
	p.Label("")
	p.AwaitSame(own)
	noErrorsLogged(r, agent)
}

// containerdEvents restarts a container while no status can reach the agent.
func containerdEvents(r *rig.Rig) {
	agent := withoutTicks(r)
	p, own := heldPod(r, rig.NewPod("crasher"))
	stopService(r, node.APIServer)
	r.SignalCgroup(own.Main().Dir, "KILL")
	r.Eventually("the new container is admitted", func() error {
		groups, err := r.Cgroups(p.Dir)
		for dir, group := range groups {
			if !strings.HasPrefix(dir, own.Main().Dir) && group.Limit() == r.Minimum() {
				return nil
			}
		}
		return fmt.Errorf("the pod has %v, %v", groups, err)
	})
	expect(r, agent.Active() != nil, "the agent ticked, so this proves nothing")
}
