package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

func admissionGrowthAndCut(r *rig.Rig) {
	agent := r.Deploy()
	load := pausedLoad(r)

	// The first thing that the container does is to print whether its pod is in the idle class.
	hog := r.Start(rig.NewPod("hog").BE().CPU(r.Size()/8, 0).With(func(s rig.Spec) {
		s.Main().Command = []string{
			"sh", "-c", `cat /kubepods/*/*pod$(echo $POD_UID | tr - '?')*/cpu.idle; exec workload spin`,
		}
		s.Main().Env = []corev1.EnvVar{
			{Name: "POD_UID", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}}},
		}
		s.Main().VolumeMounts = []corev1.VolumeMount{{Name: "kubepods", MountPath: "/kubepods", ReadOnly: true}}
		s.Spec.Volumes = []corev1.Volume{
			{Name: "kubepods", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: r.Kubepods}}},
		}
	}))
	minimum := units.Bandwidth{Quota: units.Microseconds(r.Minimum() * 100), Period: 100_000}
	hog.Await("is at the minimum, in its cgroup and in the runtime's record", func(s rig.State) bool {
		return s.Main().Bandwidth == minimum && r.MinimumOnRecord(s.Main())
	})
	idle := map[bool]string{true: "1\n", false: "0\n"}[r.UsesIdleClass()]
	expect(r, hog.Log() == idle, "at its start the container read cpu.idle as %q", hog.Log())
	state := hog.State()
	expect(r, state.Main().Stored == minimum || state.Main().Stored.Quota == units.NoQuota,
		"the runtime has %v on record", state.Main().Stored)
	expect(r, !state.Main().Idle, "the container's own cgroup is in the idle class")
	r.Must(cgroupIs(r, r.QoSDir(corev1.PodQOSBurstable), func(g rig.Cgroup) bool { return !g.Idle })())

	hog.Await("has half of the quiet node", func(s rig.State) bool { return s.Main().Limit() >= r.Size()/2 })
	expect(r, hog.State().Main().Stored == state.Main().Stored, "growth went through the runtime")

	load.Signal("CONT")
	agent.Ticks(2)
	r.Must(cgroupIs(r, state.Main().Dir, atMost(r.Minimum()))())
	load.Signal("STOP")
	awaitGrowth(r, hog)
	expect(r, strings.Count(agent.Log(), `honoured" pod=default/`+hog.Name) == 1,
		"the CPU request was not warned about once")
	noErrorsLogged(r, agent)
}

func everyQoSClass(r *rig.Rig) {
	agent := r.Deploy()
	limit := 3 * r.Minimum()
	pods := r.StartAll(
		rig.NewPod("guaranteed", "spin").Guaranteed(limit), limited(r, "burstable"),
		rig.NewPod("besteffort", "spin", "-threads", "1"),
		rig.NewPod("hp-guaranteed").Guaranteed(200), rig.NewPod("hp-burstable").CPU(300, 0), rig.NewPod("hp-besteffort"),
	)
	be, hp := pods[:3], pods[3:]
	hpWrites := r.WatchWrites(hp[0].Dir, hp[1].Dir, hp[2].Dir, agent.Pod.Dir)
	beWrites := r.WatchWrites(be[0].Dir)
	for _, p := range be[:2] {
		defer r.Throughout(p.Name+" has no more than its limit", cgroupIs(r, p.State().Main().Dir, atMost(limit)))()
	}

	own := labelAll(be)
	for _, p := range be {
		p.AwaitHeld()
	}
	r.Eventually("BE requests are out of the burstable weight", func() error { return r.BurstableWeighs(false) })
	awaitLimit(r, be[0])
	awaitLimit(r, be[1])
	agent.Ticks(3)

	unlabelAll(be, own)
	r.Within(5*time.Second, "the burstable weight is the kubelet's", func() error { return r.BurstableWeighs(true) })
	r.Eventually("the ledger is empty", r.LedgerIsEmpty)
	expect(r, len(hpWrites()) == 0, "HP pods' cgroups were written: %v", hpWrites())
	expect(r, len(beWrites()) > 0, "the watch saw no write to a BE pod, so it proves nothing")
	noErrorsLogged(r, agent)
}

// bornBestEffort makes several pods at once, to give the agent chances to get in the kubelet's way.
func bornBestEffort(r *rig.Rig) {
	r.Deploy()
	specs := []rig.Spec{rig.NewPod("twin").Guaranteed(100)}
	for range 8 {
		specs = append(specs, rig.NewPod("born").BE().Guaranteed(100))
	}
	pods := r.StartAll(specs...)
	own := make([]rig.State, 8)
	for i, p := range pods[1:] {
		p.AwaitHeld()
		own[i] = pods[0].State()
	}
	unlabelAll(pods[1:], own)
	noCgroupErrors(r)
}

func atRest(r *rig.Rig) {
	agent := r.Deploy()
	limit := 3 * r.Minimum()
	specs := []rig.Spec{limited(r, "busy").BE(), rig.NewPod("asleep").BE()}
	pods := r.StartAll(append(specs, rig.NewPod("hp").CPU(100, 0))...)
	for _, p := range pods[:len(specs)] {
		p.AwaitHeld()
	}
	pods[0].Await("is at its limit", func(s rig.State) bool { return s.Main().Limit() == limit })
	// An earlier scenario's load may have closed the node. Opening it is a change, and is written.
	r.Within(5*time.Minute, "the node is open", func() error {
		return rig.Want(agent.Metrics().Of("node_open") == 1, "it is closed")
	})
	agent.Ticks(8)

	writes := r.WatchWrites(r.Kubepods)
	before, log, updates := agent.Metrics(), agent.Log(), runtimeUpdates(r, "")
	began, counters := time.Now(), readCPUTime(r)
	agent.Ticks(70) // The kubelet rewrites its weights once a minute.
	after := agent.Metrics()
	usage := readCPUTime(r).usageSince(counters)
	increase := func(name string) float64 { return after.Of(name) - before.Of(name) }

	expect(r, increase("runtime_calls_total") == 0, "%v runtime calls", increase("runtime_calls_total"))
	expect(r, updates > 0 && runtimeUpdates(r, "") == updates,
		"containerd's log went from %d updates to %d", updates, runtimeUpdates(r, ""))
	expect(r, increase("cgroup_writes_total") == increase("weight_corrections_total"),
		"%v cgroup writes", increase("cgroup_writes_total"))
	expect(r, increase("weight_corrections_total") <= 8,
		"%v weight corrections, for two rewrites by the kubelet", increase("weight_corrections_total"))
	toPods := slices.DeleteFunc(writes(), func(file string) bool {
		return !strings.Contains(strings.ReplaceAll(file, "kubepods", ""), "pod")
	})
	expect(r, len(toPods) == 0, "pods' cgroups were written: %v", toPods)
	expect(r, agent.Log() == log, "the agent logged: %s", strings.TrimPrefix(agent.Log(), log))
	expect(r, increase("api_writes_total") == 0, "%v writes to the API server", increase("api_writes_total"))
	influxHasTheFigures(r, agent, pods[0], limit, len(specs))

	awaitEveryTick(r, agent, node.Database, began.Add(-5*time.Second), before.Of("ticks_total")+1)
	rows := query(r,
		fmt.Sprintf(`SELECT mean(cpu_usage) FROM cpu_quota WHERE time >= %d AND cycle > %.0f AND cycle <= %.0f`,
			began.Add(-5*time.Second).UnixNano(), before.Of("ticks_total"), after.Of("ticks_total")))
	reported := number(r, rows[0], "mean")
	r.Logf("cpu_usage is %.1f on average, and /proc/stat gives %.1f", reported, usage)
	expect(r, math.Abs(reported-float64(usage)) < 2, "they should be within 2")
}

// cpuTime is the first line of /proc/stat, in hundredths of a second.
type cpuTime struct{ busy, all int64 }

func readCPUTime(r *rig.Rig) cpuTime {
	r.Helper()
	text, err := r.ReadFile(r.Ctx, "/proc/stat")
	r.Must(err)
	var user, nice, system, idle, iowait, irq, softirq, steal int64
	_, err = fmt.Sscanf(string(text),
		"cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
	r.Must(err)
	busy := user + nice + system + irq + softirq
	return cpuTime{busy: busy, all: busy + idle + iowait + steal}
}

func (t cpuTime) usageSince(earlier cpuTime) units.Percent {
	return 100 * units.Percent(t.busy-earlier.busy) / units.Percent(t.all-earlier.all)
}

// influxHasTheFigures checks the three measurements after a time in which busy ran at its limit.
func influxHasTheFigures(r *rig.Rig, agent *rig.Agent, busy *rig.Pod, limit units.Millicores, bePods int) {
	share := float64(limit.PercentOf(r.Size()))
	near := func(row node.Row, column string, want, tolerance float64) {
		r.Helper()
		expect(r, math.Abs(number(r, row, column)-want) <= tolerance,
			"%s should be %v, within %v: %v", column, want, tolerance, row)
	}
	rows := query(r, fmt.Sprintf(`SELECT * FROM cpu_quota WHERE hostname = '%s' ORDER BY time DESC LIMIT 60`, r.Name))
	if len(rows) != 60 {
		r.Fatalf("cpu_quota has %d points", len(rows))
	}
	var beUse float64
	for i, row := range rows {
		near(row, "cycle", number(r, rows[0], "cycle")-float64(i), 0)
		near(row, "be_pods", float64(bePods), 0)
		near(row, "hp_pods", 2, 0)
		near(row, "cpu_usage",
			number(r, row, "hp_cpu_percent")+number(r, row, "be_cpu_percent")+number(r, row, "system_cpu_percent"), 0.05)
		expect(r, number(r, row, "be_quota") >= float64(limit*100) && row["action"] != "" && row["reason"] != "",
			"cpu_quota has %v", row)
		beUse += number(r, row, "be_cpu_percent") / 60
	}
	expect(r, math.Abs(beUse-share) < 3, "be_cpu_percent is %.1f on average, not %v", beUse, share)

	rows = query(r, fmt.Sprintf(`SELECT * FROM container_cpu WHERE pod_name = '%s' ORDER BY time DESC LIMIT 5`, busy.Name))
	expect(r, len(rows) == 5, "container_cpu has %d points", len(rows))
	for _, row := range rows {
		near(row, "cpu_percent", share, 3)
		near(row, "quota", float64(limit*100), 0)
		near(row, "period", 100_000, 0)
		expect(r, number(r, row, "throttled_percent") > 0, "a spinner at its limit was not throttled: %v", row)
		tags := []string{
			row["hostname"], row["namespace_name"], row["container_name"], row["wclass"], row["qosclass"], row["container_id"],
		}
		expect(r, slices.Equal(tags, []string{r.Name, "default", "main", "BE", "Burstable", busy.State().Main().ID}),
			"container_cpu has %v", row)
	}
	rows = query(r, `SELECT * FROM container_cpu WHERE wclass = 'HP'`)
	expect(r, len(rows) == 0, "HP containers were written without being asked for: %v", rows)

	started := agent.Pod.Object().CreationTimestamp
	rows = query(r, fmt.Sprintf(`SELECT * FROM settings WHERE time >= %d`, started.UnixNano()))
	expect(r, len(rows) == 1 && rows[0]["hostname"] == r.Name && rows[0]["mode"] == "enforce" &&
		rows[0]["cpu.minQuota"] == "5%", "settings has %v", rows)
}

func httpInterface(r *rig.Rig) {
	agent := r.Deploy()
	for path, want := range map[string]int{
		"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/metrics": http.StatusOK, "/status": http.StatusForbidden,
	} {
		code, body, err := agent.Get(path)
		expect(r, err == nil && code == want, "%s from outside the pod: %d %s %v", path, code, body, err)
	}
	awaitReady(r, agent)
	platform := agent.Status().Platform
	driver := map[node.Kind]string{node.Namespace: "cgroupfs", node.Virtual: "systemd"}[r.Kind]
	expect(r, platform.Cgroups == r.Pick("v1", "v2") && platform.Driver == driver && platform.Runtime == "containerd" &&
		platform.RuntimeUp && platform.IdleClass && len(platform.Fallbacks) == 0, "the platform is %+v", platform)
	status := r.Sh(`cat /proc/$1/status`, r.Processes(agent.Pod.State().Containers["gleaner"].Dir)[0])
	expect(r, strings.Contains(status, "CapEff:\t0000000000000000") && strings.Contains(status, "NoNewPrivs:\t1"),
		"the agent has privileges:\n%s", status)
}

func modes(r *rig.Rig) {
	agent := r.Deploy()
	hog, own := heldPod(r, rig.NewPod("hog", "spin").CPU(200, 0))
	awaitGrowth(r, hog)
	r.Cleanup(func() { r.Kube("label", "node", r.Name, "gleaner.dev/mode-") })

	r.Kube("label", "node", r.Name, "gleaner.dev/mode=suppress")
	r.Eventually("BE work is at the minimum", cgroupIs(r, own.Main().Dir, atMost(r.Minimum())))
	agent.Ticks(3)
	r.Must(cgroupIs(r, own.Main().Dir, atMost(r.Minimum()))())

	r.Kube("label", "node", r.Name, "--overwrite", "gleaner.dev/mode=observe")
	hog.AwaitSame(own)
	r.Eventually("the ledger is empty", r.LedgerIsEmpty)
	writes := r.WatchWrites(hog.Dir)
	agent.Ticks(3)
	status := agent.Status()
	expect(r, status.Mode == "observe" && status.BEQuota > 0 && !status.Pods[0].Held, "observe mode reports %+v", status)
	expect(r, len(writes()) == 0, "observe mode wrote %v", writes())

	r.Kube("label", "node", r.Name, "--overwrite", "gleaner.dev/mode=enforce")
	hog.AwaitHeld()
	awaitGrowth(r, hog)
}

func staticPodAndContainerKinds(r *rig.Rig) {
	r.Deploy()
	many := r.Start(rig.NewPod("many").BE().With(func(s rig.Spec) {
		sidecar := *s.Main()
		sidecar.Name, sidecar.RestartPolicy = "sidecar", new(corev1.ContainerRestartPolicyAlways)
		s.Spec.InitContainers = []corev1.Container{sidecar}
	}))
	r.Kube("debug", many.Name, "--image", node.WorkloadImage, "--image-pull-policy", "IfNotPresent", "--container",
		"debug", "--profile", "general")

	static := rig.NewPod("").BE().CPU(50, 0)
	static.APIVersion, static.Kind, static.Name, static.GenerateName = "v1", "Pod", "static", ""
	manifest, err := json.Marshal(static.Pod)
	r.Must(err)
	r.Must(r.WriteFile(r.Ctx, r.StaticPodDir+"/static.json", manifest))
	var mirror *rig.Pod
	r.Cleanup(func() {
		r.Sh(`rm "$1/static.json"`, r.StaticPodDir)
		if mirror != nil {
			r.Eventually("the static pod is gone", mirror.Gone)
		}
	})
	r.Eventually("the mirror pod is there", func() error {
		pod, err := r.Client.CoreV1().Pods("default").Get(r.Ctx, "static-"+r.Name, metav1.GetOptions{})
		if err == nil {
			mirror = r.PodOf(pod)
		}
		return err
	})
	many.Await("has its three containers admitted", func(s rig.State) bool {
		return s.Idle && len(s.Containers) == 3 && r.Admitted(s)
	})
	// The kubelet is slow to fill in a mirror pod's status, and the agent does not wait for that.
	r.Eventually("the static pod is held back", func() error {
		groups, err := r.Cgroups(mirror.Dir)
		for _, group := range groups {
			if groups[mirror.Dir].Idle && group.Limit() > 0 {
				return nil
			}
		}
		return fmt.Errorf("it has %v, %v", groups, err)
	})
}
