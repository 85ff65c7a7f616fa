package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// roomyTarget puts the agent's lines far from the kernel's, so that a service can stay beyond them.
const roomyTarget = "memory: {headroom: 40%}"

func inClass(r *rig.Rig, name string, value int) func(rig.Spec) {
	if value < 2e9 {
		r.Kube("create", "priorityclass", name, fmt.Sprint("--value=", value))
		r.Cleanup(func() { r.Kube("delete", "priorityclass", name) })
	}
	return func(s rig.Spec) { s.Spec.PriorityClassName = name }
}

// daemonOf runs a pod of [rig.Holding] through a DaemonSet.
func daemonOf(r *rig.Rig, spec rig.Spec) *rig.Holder {
	spec.Spec.RestartPolicy, spec.Labels["daemon"] = corev1.RestartPolicyAlways, "yes"
	_, err := r.Client.AppsV1().DaemonSets("default").Create(r.Ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "daemon"}, Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: spec.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: spec.Labels}, Spec: spec.Spec},
		}}, metav1.CreateOptions{})
	r.Must(err)
	r.Cleanup(func() { r.Kube("delete", "daemonset", "daemon", "--cascade=foreground") })
	r.Kube("rollout", "status", "daemonset", "daemon", "--timeout=3m")
	pods, err := r.Client.CoreV1().Pods("default").List(r.Ctx, metav1.ListOptions{LabelSelector: "daemon=yes"})
	r.Must(err)
	return r.HolderOf(r.PodOf(&pods.Items[0]))
}

func victimsInOrder(r *rig.Rig) {
	tenth := limitPods(r) / 10
	be := func(name string) rig.Spec { return rig.Holding(name, tenth).BE() }
	old := r.StartHolders(be("old"))[0]
	time.Sleep(5 * time.Second)
	pods := r.StartHolders(
		be("low").With(inClass(r, "memory-low", -10)), be("young"), rig.Holding("service", 0),
		rig.Holding("critical", tenth/2).BE().With(inClass(r, "system-cluster-critical", 2e9)),
	)
	low, young, service, spared := pods[0], pods[1], pods[2], []*rig.Holder{
		pods[3], daemonOf(r, rig.Holding("daemon", tenth/2).BE()),
	}

	// At 4.4 tenths the headroom is 16%: below half the target, and one pod short of it.
	agent := r.Acting(rig.Launch{Config: "{mode: observe, " + roomyTarget + "}"})
	r.Must(service.Hold(tenth*44/10, 0))
	time.Sleep(5 * time.Second) // Its growth is forgotten.
	awaitMemory(r, agent, "an observer would kill", func(m *memstats.Figures) bool {
		return m.Action == memstats.Killing && m.Kills == 0 && m.Confined == 0 && len(m.Victims) == 3 &&
			m.Victims[0].Name == low.Name
	})
	r.Must(low.Answers())
	agent.Stop(syscall.SIGTERM)

	agent = r.Acting(rig.Launch{Config: roomyTarget})
	awaitEnd(r, low.Pod)
	agent.Ticks(3)
	expect(r, agent.Status().Memory.Kills == 1, "one pod was enough, and it killed %+v", agent.Status().Memory.LastKills)
	r.Must(service.Hold(tenth*7, tenth))
	awaitEnd(r, old.Pod)
	agent.Ticks(3)
	m := agent.Status().Memory
	expect(r, len(m.LastKills) == 3 && m.LastKills[1].Name == young.Name && m.Use.Headroom < m.Use.Target*2/3,
		"it killed %+v, and has %+v", m.LastKills, m.Use)
	r.Must(service.Hold(tenth*8, 0))
	agent.Ticks(3)
	expect(r, agent.Status().Memory.Kills == 3, "it killed %+v", agent.Status().Memory.LastKills)
	for _, h := range append(spared, service) {
		r.Must(h.Answers())
	}
}

func stubbornVictims(r *rig.Rig) {
	tenth := limitPods(r) / 10
	restarts := func(s rig.Spec) { s.Spec.RestartPolicy = corev1.RestartPolicyAlways }
	agent := r.Acting(rig.Launch{Config: roomyTarget})
	service := r.StartHolders(rig.Holding("service", 0))[0]

	// One that comes back is killed again, in the same sandbox.
	again := r.StartHolders(rig.Holding("again", 3*tenth).BE().With(restarts))[0]
	address := again.Object().Status.PodIP
	r.Must(service.Hold(6*tenth, 0))
	awaitMemory(r, agent, "it is killed twice", func(m *memstats.Figures) bool { return m.Kills >= 2 })
	expect(r, again.Object().Status.PodIP == address, "it has a new address")
	r.Remove(again.Pod)

	inTmpfs := func(edit func(rig.Spec)) *rig.Holder {
		r.Must(service.Hold(0, 0))
		h := r.StartHolders(rig.Holding("tmpfs", 0).BE().InMemory().With(edit))[0]
		r.Must(h.Write(rig.TmpfsDir+"/file", 3*tenth))
		r.Must(service.Hold(6*tenth, 0))
		awaitEvent(r, h.Name, "KilledForMemory")
		return h
	}
	freed := func(m *memstats.Figures) bool { return m.Use.Headroom > 3*tenth && len(m.Pinned) == 0 }
	inTmpfs(func(rig.Spec) {})
	awaitMemory(r, agent, "the tmpfs of a pod that ends is freed", freed)

	pinning := inTmpfs(restarts)
	message := awaitEvent(r, pinning.Name, "MemoryNotFreed").Message
	expect(r, strings.Contains(message, "in a tmpfs. What to do: delete the pod"), "the Event says %q", message)
	awaitMemory(r, agent, "it is reported", func(m *memstats.Figures) bool {
		return len(m.Pinned) == 1 && m.Pinned[0].Held >= 3*tenth-units.MiB
	})
	agent.Stop(syscall.SIGTERM)
	agent = r.Acting(rig.Launch{Config: "{eviction: {namespaces: [default]}, " + roomyTarget + "}"})
	awaitEvent(r, pinning.Name, "Evicted")
	r.Eventually("it is gone", pinning.Gone)
	awaitMemory(r, agent, "an eviction frees it", freed)
	r.Must(service.Answers())
}

func evictionForMemory(r *rig.Rig) {
	tenth := limitPods(r) / 10
	pods := r.StartHolders(
		rig.Holding("service", 3*tenth), rig.Holding("first", 2*tenth).BE().With(inClass(r, "memory-lower", -5)),
		rig.Holding("second", tenth).BE(),
		rig.Holding("elsewhere", tenth).BE().With(inClass(r, "memory-lowest", -9)).With(func(s rig.Spec) {
			s.Namespace = "kube-public"
		}))
	defer r.Throughout("one eviction is enough", areLeftAlone(pods[0].Pod, pods[2].Pod, pods[3].Pod))()
	agent := r.Acting(rig.Launch{Config: "{eviction: {namespaces: [default], cooldown: 1s}, " + roomyTarget + "}"})
	r.Eventually("the node is closed", beEnabledIs(r, "false"))
	message := awaitEvent(r, pods[1].Name, "Evicted").Message
	expect(r, strings.Contains(message, "stayed short of memory: headroom was"), "the Event says %q", message)
	r.Eventually("it is gone", pods[1].Gone)
	agent.Ticks(15)
	expect(r, agent.Status().Memory.Kills == 0, "the agent killed on a steady node")
}

func jobSurvivesAKill(r *rig.Rig) {
	tenth := limitPods(r) / 10
	r.Acting(rig.Launch{Config: roomyTarget})
	run := func(edit func(*batchv1.Job, *corev1.Container), args ...string) func(failed int32, ended string) func() error {
		name := exampleJobWith(r, func(job *batchv1.Job, main *corev1.Container) { main.Args = args; edit(job, main) }).
			Object().Labels[batchv1.JobNameLabel]
		return func(failed int32, ended string) func() error {
			return func() error {
				job, err := r.Client.BatchV1().Jobs("default").Get(r.Ctx, name, metav1.GetOptions{})
				r.Must(err)
				running := ended == "" && job.Status.Ready != nil && *job.Status.Ready == 1
				return rig.Want(job.Status.Failed == failed &&
					(running || ended != "" && strings.Contains(fmt.Sprint(job.Status.Conditions), ended)), "it has %v", &job.Status)
			}
		}
	}
	asItIs := func(*batchv1.Job, *corev1.Container) {}
	killed := run(func(_ *batchv1.Job, main *corev1.Container) { main.Resources.Limits = nil }, "memory",
		fmt.Sprint("-hold=", int64(3*tenth/units.MiB)))
	r.Eventually("the Job runs", killed(0, ""))
	service := r.StartHolders(rig.Holding("service", 6*tenth))[0]
	r.Eventually("its pod is killed", func() error { return rig.Want(killed(0, "")() != nil, "it is not") })
	r.Must(service.Hold(0, 0))
	r.Eventually("it runs again", killed(1, ""))
	o := ownerOf(r, "default")
	o.sees("learns of the kill", o.gleaner("explain", strings.TrimSpace(r.Kube("get", "jobs", "-o", "name"))), true,
		`^Killed: +\S+ ago, by gleaner: this best-effort pod held .*\n +Fix: .*retry exit code 137`)

	broken := run(asItIs, "no-such-command")
	greedy := run(func(job *batchv1.Job, _ *corev1.Container) { job.Spec.BackoffLimit = new(int32(1)) },
		"memory", "-hold=100")
	r.Eventually("a program's own error is not retried", broken(1, "PodFailurePolicy"))
	r.Eventually("its own OOM is retried up to the limit", greedy(2, "BackoffLimitExceeded"))
}

// killUnderDocker has its Node claim so little memory that the one container is too much.
func killUnderDocker(r *rig.Rig) {
	startDocker(r)
	p := startDockerPod(r, "memory", "-hold=200")
	reportRunning(r, p.Pod, "docker://"+p.id)
	r.Kube("patch", "node", dockerNode, "--subresource=status", "--type=merge", "-p",
		`{"status":{"allocatable":{"memory":"200Mi"}}}`)
	r.Acting(rig.Launch{Args: []string{"--node-name", dockerNode}})
	awaitEvent(r, p.Name, "KilledForMemory")
	r.Eventually("the container is dead, and the sandbox is not", func() error {
		states := squeezed(r.Sh(`docker inspect --format '{{.State.Status}} {{.State.ExitCode}}' "$@"`, p.id, p.sandbox))
		return rig.Want(states == "exited 137 running 0", "they are %q", states)
	})
}
