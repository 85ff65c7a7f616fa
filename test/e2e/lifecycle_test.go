package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

const gracePeriod = 30 * time.Second

func patchDaemonSet(r *rig.Rig, podSpec string) {
	r.Helper()
	r.Kube("-n", rig.AgentNamespace, "patch", "daemonset", "gleaner", "-p", `{"spec":{"template":{"spec":`+podSpec+`}}}`)
}

// awaitSuccessor waits until another pod than old is the only agent.
func awaitSuccessor(r *rig.Rig, old *rig.Agent) *rig.Agent {
	r.Helper()
	r.Eventually("the old agent is gone", old.Pod.Gone)
	return r.Deployed()
}

// awaitReady must come before a rollout that the old agent has to outlast: Kubernetes stops an old pod
// at once unless it is ready. An agent that misses its first probe acts for ten seconds before it is.
func awaitReady(r *rig.Rig, agent *rig.Agent) {
	r.Helper()
	r.Eventually("the agent's pod is ready", func() error {
		ready, reason := agent.Pod.Condition(corev1.PodReady)
		return rig.Want(ready, "%s", reason)
	})
}

// leftNoTrace checks, without waiting, a node from which the agent has gone.
func leftNoTrace(r *rig.Rig, p *rig.Pod, own rig.State) {
	r.Helper()
	r.Must(p.Check(rig.Same(own)))
	r.Must(r.StateDirIsEmpty())
	// The kubelet counts the agent's own request until it next writes this weight.
	r.Must(cgroupIs(r, r.QoSDir(corev1.PodQOSBurstable), func(g rig.Cgroup) bool { return g.Weight >= own.Weight })())
}

func upgrades(r *rig.Rig) {
	agent := r.Deploy()
	r.Cleanup(r.Undeploy)
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 0))
	awaitGrowth(r, p)
	updates := runtimeUpdates(r, own.Main().ID)
	expect(r, updates > 0, "containerd's log does not show the admission, and so could not show a second")
	stop := r.Throughout("the pod is held back", func() error {
		return cmp.Or(cgroupIs(r, p.Dir, isIdle)(), cgroupIs(r, own.Main().Dir, atMost(r.Size()))())
	})

	r.Kube("-n", rig.AgentNamespace, "rollout", "restart", "daemonset", "gleaner")
	agent = awaitSuccessor(r, agent)
	expect(r, agent.Said("waiting for it to leave") == 0, "the new agent started beside the old one:\n%s", agent.Log())

	// An operator who has room for two agents can choose that.
	r.Kube("-n", rig.AgentNamespace, "patch", "daemonset", "gleaner", "-p",
		`{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":1,"maxUnavailable":0}}}}`)
	awaitReady(r, agent)
	r.Kube("-n", rig.AgentNamespace, "rollout", "restart", "daemonset", "gleaner")
	agent = awaitSuccessor(r, agent)
	expect(r, agent.Said("waiting for it to leave") == 1,
		"the new agent did not start beside the old one:\n%s", agent.Log())

	awaitReady(r, agent)
	// Nothing listens on the node's own port 1.
	patchDaemonSet(r, `{"containers":[{"name":"gleaner","image":"127.0.0.1:1/gleaner:next"}]}`)
	awaitFailedPull := func() {
		r.Eventually("the new image cannot be pulled", func() error {
			pods := fmt.Sprint(r.AgentPods())
			return rig.Want(strings.Contains(pods, "ErrImagePull") || strings.Contains(pods, "ImagePullBackOff"),
				"no pod says so")
		})
	}
	awaitFailedPull()
	agent.Ticks(2)
	agent.Pod.Delete()
	r.Eventually("the old agent is gone", agent.Pod.Gone)
	awaitFailedPull()
	stop()
	expect(r, runtimeUpdates(r, own.Main().ID) == updates, "a new agent admitted the container again")

	patchDaemonSet(r, `{"containers":[{"name":"gleaner","image":"`+node.AgentImage+`"}]}`)
	agent = r.Deployed()
	p.AwaitHeld()
	patchDaemonSet(r, `{"containers":[{"name":"gleaner","args":["run","--mode=observe"]}]}`)
	awaitSuccessor(r, agent)
	p.AwaitSame(own)
	r.Eventually("the ledger is empty", r.LedgerIsEmpty)
}

// gleanerObjects lists what the cluster has of Gleaner's, by name.
func gleanerObjects(r *rig.Rig) (names []string) {
	r.Helper()
	for name := range strings.FieldsSeq(r.Kube("get", "--all-namespaces", "-o=name",
		"clusterroles,clusterrolebindings,roles,rolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings,"+
			"serviceaccounts,configmaps,daemonsets,jobs,networkpolicies,resourcequotas")) {
		if strings.Contains(name, "gleaner") {
			names = append(names, name)
		}
	}
	return names
}

func uninstall(r *rig.Rig) {
	agent := r.Deploy()
	r.Kube("-n", rig.AgentNamespace, "patch", "configmap", "gleaner", "-p",
		`{"data":{"config.yaml":"cluster: {batchCPU: true}"}}`)
	// An agent carries on from the offer that it finds, which saves the wait for its first.
	r.Kube("patch", "node", r.Name, "--subresource=status", "--type=merge", "-p", resourcePatch)
	agent.Pod.Delete()
	awaitSuccessor(r, agent)
	p, own := heldPod(r, rig.NewPod("hog", "spin", "-threads", "1").CPU(400, 0))
	r.Eventually("the agent has marked its Node", func() error {
		return cmp.Or(nodeIsLabelled(r, true)(), batchCPUIs(r, 0, offerOn(r.Size()))())
	})

	deleteFromAfar(r, r.Manifest("daemonset.yaml"))
	r.AwaitNoAgent()
	leftNoTrace(r, p, own)
	r.Must(nodeIsUnmarked(r)())
	left := gleanerObjects(r)
	expect(r, len(left) == 0, "these objects are left: %v", left)
}

// deleteFromAfar sends the requests of `kubectl delete -f`, in its order, but starts kubectl anew for each. That
// stands for the way from a workstation: beside the API server, kubectl can outrun an emulated agent.
func deleteFromAfar(r *rig.Rig, manifest string) {
	r.Helper()
	text, err := os.ReadFile(manifest)
	r.Must(err)
	for object := range strings.SplitSeq(string(text), "\n---\n") {
		_, err := r.Kubectl(r.Ctx, object, "delete", "--wait=false", "--ignore-not-found", "-f", "-")
		r.Must(err)
	}
	r.Kube("wait", "--for=delete", "--timeout=3m", "-f", manifest)
}

func uninstallInOtherWays(r *rig.Rig) {
	p := r.Start(rig.NewPod("asleep").CPU(400, 900))
	own := p.State()
	p.Label("BE")
	for _, remove := range []func(){
		r.Undeploy,
		func() {
			r.Kube("delete", "clusterrolebinding", "gleaner")
			r.Kube("-n", rig.AgentNamespace, "delete", "rolebinding/gleaner", "serviceaccount/gleaner")
			r.Undeploy()
		},
		func() { patchDaemonSet(r, `{"nodeSelector":{"pool":"another"}}`) },
	} {
		r.Deploy()
		p.AwaitHeld()
		began := time.Now()
		remove()
		r.AwaitNoAgent()
		expect(r, time.Since(began) < gracePeriod, "the agent outstayed its grace period")
		leftNoTrace(r, p, own)
	}
	r.Undeploy()
}

func restore(r *rig.Rig) {
	agent := r.Deploy()
	p, own := heldPod(r, rig.NewPod("asleep").CPU(400, 900))

	out, err := r.Run(r.Ctx, node.AgentPath, "restore")
	expect(r, err != nil && strings.Contains(out, "another Gleaner agent is acting"),
		"restore beside an agent: %v: %s", err, out)

	// Stopped first, the agent cannot act on the SIGTERM that comes before the SIGKILL.
	r.Sh(`kill -s STOP $(cat "$1/cgroup.procs")`, agent.Pod.State().Containers["gleaner"].Dir)
	r.Kube("-n", rig.AgentNamespace, "delete", "daemonset", "gleaner", "--cascade=orphan")
	r.Kube("-n", rig.AgentNamespace, "delete", "pod", agent.Pod.Name, "--grace-period=1")
	r.Must(p.Check(func(s rig.State) bool { return s.Idle && r.Admitted(s) }))

	// The socket is named by a path outside /run, as a distribution's own may be.
	r.Sh(`mkdir -p /opt/distribution; mount --bind "$(dirname "$1")" /opt/distribution`, node.ContainerdSocket)
	r.Cleanup(func() { r.Sh(`umount --lazy /opt/distribution`) })
	manifest, err := os.ReadFile(r.Manifest("restore.yaml"))
	r.Must(err)
	const env = "          env:\n"
	before, after, found := strings.Cut(string(manifest), env)
	expect(r, found, "restore.yaml has no variables to add to")
	_, err = r.Kubectl(r.Ctx,
		before+env+"            - {name: GLEANER_RUNTIME_ENDPOINT, value: /host/opt/distribution/containerd.sock}\n"+after,
		"apply", "-f", "-")
	r.Must(err)
	r.Kube("-n", "gleaner-restore", "rollout", "status", "daemonset", "gleaner-restore", "--timeout=2m")
	leftNoTrace(r, p, own)
	r.Kube("delete", "-f", r.Manifest("restore.yaml"))
}
