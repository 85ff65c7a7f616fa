package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// bareNode makes a Node without a kubelet, whose pods the test runs by itself.
func bareNode(r *rig.Rig, name, runtime string) {
	r.Helper()
	_, err := r.Client.CoreV1().Nodes().Create(r.Ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{ContainerRuntimeVersion: runtime}},
	}, metav1.CreateOptions{})
	r.Must(err)
	r.Cleanup(func() { r.Kube("delete", "node", name) })
}

func barePod(r *rig.Rig, nodeName string, spec rig.Spec) *rig.Pod {
	r.Helper()
	spec.Spec.NodeName, spec.Spec.TerminationGracePeriodSeconds = nodeName, new(int64(0))
	return r.Create(spec)
}

func reportRunning(r *rig.Rig, p *rig.Pod, containerID string) {
	r.Helper()
	pod := p.Object()
	pod.Status.Phase = corev1.PodRunning
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: rig.MainContainer, ContainerID: containerID,
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}},
	}}
	_, err := r.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(r.Ctx, pod, metav1.UpdateOptions{})
	r.Must(err)
}

const dockerNode = "docker-node"

func startDocker(r *rig.Rig) {
	r.Must(r.StartDocker(r.Ctx))
	r.Must(r.Service(node.Docker).Start(r.Ctx))
	r.Cleanup(func() { r.Must(r.Service(node.Docker).Stop(r.Ctx)) })
	bareNode(r, dockerNode, "docker://20.10")
}

// dockerPod is a BE pod whose cgroup and containers the test makes as the kubelet and cri-dockerd
// would. Its status names no container.
type dockerPod struct {
	*rig.Pod
	r           *rig.Rig
	sandbox, id string
	limit       units.Millicores
}

// startDockerPod runs the workload with args, or has it spin.
func startDockerPod(r *rig.Rig, args ...string) dockerPod {
	if args == nil {
		args = []string{"spin"}
	}
	p := dockerPod{r: r, limit: 12 * r.Minimum()}
	p.Pod = barePod(r, dockerNode, rig.NewPod("docker").BE().CPU(200, p.limit))
	stopService(r, node.Kubelet) // It would remove the cgroup of a pod that is not its own.
	r.Must(r.WriteFile(r.Ctx, p.Dir+"/"+r.Pick("cpu.shares", "cpu.weight"), []byte(strconv.Itoa(r.WeightOf(200)))))
	run := func(name string, args ...string) string {
		id := strings.TrimSpace(r.Sh(`docker run --detach --network none "$@"`, append([]string{
			"--cgroup-parent", p.Dir[strings.Index(p.Dir, "/kubepods"):], "--label", "io.kubernetes.container.name=" + name,
		}, args...)...))
		r.Cleanup(func() { r.Sh(`docker rm --force "$1"`, id) })
		return id
	}
	p.sandbox = run("POD", node.WorkloadImage)
	p.id = run(rig.MainContainer,
		append([]string{"--cpu-period=50000", fmt.Sprint("--cpu-quota=", int64(p.limit)*50), node.WorkloadImage}, args...)...)
	return p
}

func (p dockerPod) stored(want units.Bandwidth) func() error {
	return func() error {
		record := strings.TrimSpace(
			p.r.Sh(`docker inspect --format '{{.HostConfig.CpuQuota}}/{{.HostConfig.CpuPeriod}}' "$1"`, p.id))
		return rig.Want(record == fmt.Sprintf("%d/%d", want.Quota, want.Period), "Docker has %s, not %v", record, want)
	}
}

// docker has the manifest's agent serve a Node whose runtime is Docker.
func docker(r *rig.Rig) {
	startDocker(r)
	old := r.Deploy()
	r.Cleanup(r.Undeploy)
	patchDaemonSet(r, `{"containers":[{"name":"gleaner","args":["run","--node-name=`+dockerNode+`"]}]}`)
	agent := awaitSuccessor(r, old)
	expect(r, agent.Status().Platform.Runtime == "docker", "the runtime is %s", agent.Status().Platform.Runtime)

	p := startDockerPod(r)
	dir := p.Dir + "/" + p.id
	r.Eventually("Docker's record has the minimum", p.stored(r.Minimum().Per(100_000)))
	r.Must(cgroupIs(r, p.Dir, isIdle)())
	reportRunning(r, p.Pod, "docker://"+p.id)
	r.Eventually("the container grows", cgroupIs(r, dir, above(5*r.Minimum())))
	r.Must(cgroupIs(r, dir, atMost(p.limit))())
	r.Must(cgroupIs(r, p.Dir+"/"+p.sandbox, func(g rig.Cgroup) bool { return g.Limit() == 0 })())

	p.Label("")
	r.Eventually("Docker's record is restored", p.stored(p.limit.Per(50_000)))
	r.Eventually("the ledger is empty", r.LedgerIsEmpty)
	r.Must(cgroupIs(r, dir, func(g rig.Cgroup) bool { return g.Bandwidth == p.limit.Per(50_000) })())
	r.Must(cgroupIs(r, p.Dir, func(g rig.Cgroup) bool { return !g.Idle && g.Weight == r.WeightOf(200) })())
}

func dockerEvents(r *rig.Rig) {
	startDocker(r)
	agent := withoutTicks(r, "--node-name", dockerNode)
	p := startDockerPod(r)
	r.Eventually("Docker's record has the minimum", p.stored(r.Minimum().Per(100_000)))
	expect(r, agent.Active() != nil, "the agent ticked, so this proves nothing")
}

// restoreUnderDocker runs on a node that has containerd's socket too, as every Docker node has.
func restoreUnderDocker(r *rig.Rig) {
	startDocker(r)
	agent := r.Acting(rig.Launch{Config: rig.NoDelay, Args: []string{"--node-name", dockerNode}})
	p := startDockerPod(r)
	r.Eventually("Docker's record has the minimum", p.stored(r.Minimum().Per(100_000)))
	agent.Stop(syscall.SIGKILL)
	restoreReleases(r, "1")
	r.Must(p.stored(p.limit.Per(50_000))())
}

func missingCgroup(r *rig.Rig) {
	bareNode(r, "bare-node", "containerd://2")
	p := barePod(r, "bare-node", rig.NewPod("nowhere").BE())
	reportRunning(r, p, "containerd://"+strings.Repeat("a", 64))
	agent := r.Acting(rig.Launch{Args: []string{"--node-name", "bare-node"}})
	agent.AwaitPod(p, "is not enforced", func(pod stats.Pod) bool {
		return !pod.Held && strings.Contains(pod.NotEnforced, "cannot be found")
	})
	agent.Ticks(2)
	expect(r, agent.Said("is not held back") == 1, "it was not logged once:\n%s", agent.Log())
}
